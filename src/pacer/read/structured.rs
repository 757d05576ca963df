//! The `RateLimit` and `RateLimit-Policy` fields of IETF drafts 7 and later.

use alloc::vec::Vec;
use core::convert::Infallible;

use sfv::visitor::{
    DictionaryVisitor, EntryVisitor, Ignored, InnerListVisitor, ItemVisitor, ListVisitor,
    ParameterVisitor,
};
use sfv::{BareItemFromInput, KeyRef, Parser};

use super::scalar::When;
use super::{Report, tightness};

/// The limit with least left among the `states` lines, completed by its entry in `policies`.
pub(super) fn tightest(states: &[&[u8]], policies: &[&[u8]]) -> Option<Report> {
    let state = (states.iter().flat_map(|line| members(line)))
        .min_by_key(|member| tightness(member.remaining, member.reset))?;
    let policy = (policies.iter().flat_map(|line| members(line)))
        .find(|policy| policy.name.is_some() && policy.name == state.name)
        .unwrap_or_default();
    Some(Report {
        limit: state.limit.or(policy.limit),
        remaining: state.remaining,
        // Where no reset is given, one whole window is sure to bring it.
        reset: state.reset.or(policy.reset),
    })
}

/// A list since draft 8. Draft 7 has a dictionary, which describes one limit.
fn members(line: &[u8]) -> Vec<Member<'_>> {
    (Parser::new(line).parse_list_with_visitor(Members::default()))
        .or_else(|_| Parser::new(line).parse_dictionary_with_visitor(Member::default()))
        .unwrap_or_default()
}

#[derive(Default)]
struct Member<'a> {
    name: Option<BareItemFromInput<'a>>,
    limit: Option<u32>,
    remaining: Option<u32>,
    /// In a policy, the window's length.
    reset: Option<When>,
}

impl Member<'_> {
    fn set(&mut self, key: &KeyRef, value: &BareItemFromInput<'_>) {
        let number = match *value {
            BareItemFromInput::Integer(integer) => i64::from(integer) as f64,
            BareItemFromInput::Decimal(decimal) => f64::from(decimal),
            _ => return,
        };
        match key.as_str() {
            _ if number < 0.0 => {}
            "q" | "limit" => self.limit = Some(number as u32),
            "r" | "a" | "remaining" => self.remaining = Some(number as u32),
            "t" | "w" | "reset" => self.reset = Some(When::from_number(number)),
            _ => {}
        }
    }
}

#[derive(Default)]
struct Members<'a>(Vec<Member<'a>>);

/// Where the next item goes: it names a list's member, or is the value of a dictionary's key.
struct Slot<'m, 'a> {
    member: &'m mut Member<'a>,
    key: Option<&'a KeyRef>,
}

impl<'a> ListVisitor<'a> for Members<'a> {
    type Out = Vec<Member<'a>>;
    type Error = Infallible;

    fn entry(&mut self) -> Result<impl EntryVisitor<'a>, Infallible> {
        self.0.push(Member::default());
        Ok(self.0.last_mut().map(|member| Slot { member, key: None }))
    }

    fn finish(self) -> Result<Self::Out, Infallible> {
        Ok(self.0)
    }
}

impl<'a> DictionaryVisitor<'a> for Member<'a> {
    type Out = Vec<Self>;
    type Error = Infallible;

    fn entry(&mut self, key: &'a KeyRef) -> Result<impl EntryVisitor<'a>, Infallible> {
        Ok(Slot { member: self, key: Some(key) })
    }

    fn finish(self) -> Result<Self::Out, Infallible> {
        Ok(Vec::from([self]))
    }
}

impl<'a> EntryVisitor<'a> for Slot<'_, 'a> {
    type Error = Infallible;

    fn item(self) -> Result<impl ItemVisitor<'a>, Infallible> {
        Ok(move |item: BareItemFromInput<'a>| {
            Ok::<_, Infallible>(match self.key {
                Some(key) => {
                    self.member.set(key, &item);
                    None
                }
                None => {
                    self.member.name = Some(item);
                    Some(self.member)
                }
            })
        })
    }

    fn inner_list(self) -> Result<impl InnerListVisitor<'a>, Infallible> {
        Ok(Ignored)
    }
}

impl<'a> ParameterVisitor<'a> for &mut Member<'a> {
    type Out = ();
    type Error = Infallible;

    fn parameter(
        &mut self,
        key: &'a KeyRef,
        value: BareItemFromInput<'a>,
    ) -> Result<(), Infallible> {
        self.set(key, &value);
        Ok(())
    }

    fn finish(self) -> Result<(), Infallible> {
        Ok(())
    }
}
