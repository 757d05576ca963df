//! Reading words and numbers, whatever their letter case and the spaces between them.

use core::fmt;

use super::InvalidLimit;

const MAX_BYTES: usize = 4_096;

/// The words that may follow another with no space between, as in `5/15minrolling`.
const JOINABLE: [&str; 8] =
    ["fixed", "rolling", "smooth", "burst", "keep", "restart", "per", "revision"];

#[derive(Clone, Copy)]
pub(super) struct Reader<'a> {
    /// What an error quotes when the text ends too soon.
    whole: &'a str,
    /// Never begins with a space.
    rest: &'a str,
}

impl<'a> Reader<'a> {
    pub(super) fn new(text: &'a str) -> Result<Self, InvalidLimit> {
        if text.len() > MAX_BYTES {
            return Err(InvalidLimit::new(text, format_args!("longer than {MAX_BYTES} bytes")));
        }
        let whole = text.trim_start_matches('\u{feff}').trim();
        Ok(Self { whole, rest: whole })
    }

    pub(super) fn rest(&self) -> &'a str {
        self.rest
    }

    /// What has been read since the reader stood at `earlier`.
    pub(super) fn since(&self, earlier: Self) -> &'a str {
        earlier.rest[..earlier.rest.len() - self.rest.len()].trim_end()
    }

    pub(super) fn skip(&mut self, bytes: usize) {
        self.rest = self.rest[bytes..].trim_start();
    }

    /// Takes `prefix`, whatever follows it.
    pub(super) fn prefix(&mut self, prefix: &str) -> bool {
        strip(self.rest, prefix).map(|_| self.skip(prefix.len())).is_some()
    }

    /// Takes any one of `words`, unless it only begins a longer word.
    pub(super) fn word(&mut self, words: &[&str]) -> bool {
        let ends_word = |after: &str| {
            !after.starts_with(char::is_alphabetic)
                || JOINABLE.iter().any(|next| strip(after, next).is_some())
        };
        let found = words.iter().find(|word| strip(self.rest, word).is_some_and(ends_word));
        found.map(|word| self.skip(word.len())).is_some()
    }

    pub(super) fn is_at_digit(&self) -> bool {
        self.rest.starts_with(|c: char| c.is_ascii_digit())
    }

    /// Takes a whole number up to `most`, whose thousands may be set off by one of `marks`.
    pub(super) fn number(&mut self, marks: &[char], most: u64) -> Result<u64, InvalidLimit> {
        let digits = |text: &str| text.bytes().take_while(u8::is_ascii_digit).count();
        let mut after = &self.rest[digits(self.rest)..];
        while let Some(group) = after.strip_prefix(marks).filter(|group| digits(group) == 3) {
            after = &group[3..];
        }
        let text = &self.rest[..self.rest.len() - after.len()];
        let number = (text.chars().filter_map(|c| c.to_digit(10)))
            .try_fold(0_u64, |high, low| high.checked_mul(10)?.checked_add(low.into()));
        match number {
            Some(number) if self.is_at_digit() && number <= most && !after.starts_with('.') => {
                self.skip(text.len());
                Ok(number)
            }
            _ => Err(self.expected(format_args!("a whole number from 0 to {most}"))),
        }
    }

    /// An error that quotes the next word.
    pub(super) fn expected(&self, what: impl fmt::Display) -> InvalidLimit {
        let ends_word =
            |&(at, c): &(usize, char)| at > 0 && (c.is_whitespace() || "/,".contains(c));
        let end = self.rest.char_indices().find(ends_word).map_or(self.rest.len(), |(at, _)| at);
        match &self.rest[..end] {
            "" => InvalidLimit::new(self.whole, format_args!("ends too soon: expected {what}")),
            word => InvalidLimit::new(word, format_args!("expected {what}")),
        }
    }
}

fn strip<'a>(text: &'a str, prefix: &str) -> Option<&'a str> {
    let (start, rest) = text.split_at_checked(prefix.len())?;
    start.eq_ignore_ascii_case(prefix).then_some(rest)
}
