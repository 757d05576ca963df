/// A case-insensitive hash of a name. Its size is fixed, however long a name the server sends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Name(u32);

impl Name {
    pub(super) fn new(text: &[u8]) -> Self {
        Self::default().followed_by(text)
    }

    /// Dashes are skipped, so a name can be put together from the words of a header's name.
    pub(super) fn followed_by(self, text: &[u8]) -> Self {
        const FNV_PRIME: u32 = 0x0100_0193;
        let letters = text.iter().filter(|&&byte| byte != b'-').map(u8::to_ascii_lowercase);
        Self(letters.fold(self.0, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(FNV_PRIME)))
    }
}

/// Tells one of a server's limits from the others, from one response to the next.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct LimitId {
    /// The start of its headers' names, such as `x-ratelimit`.
    pub(super) prefix: Name,
    /// What a [`Cost`](super::Cost) calls it, such as `tokens`.
    pub(super) name: Name,
    /// Its place among the limits that have the same prefix and name.
    pub(super) position: u8,
}
