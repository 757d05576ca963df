use crate::Decision;

/// A refusal or a fault that a policy reports to its observer. No event contains a credential.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event<'a> {
    /// An address or key policy refused the request.
    Refused(Decision),
    /// An address or key policy in shadow mode let through a request that it would have refused.
    WouldRefuse(Decision),
    /// An account's budget refused the request.
    #[non_exhaustive]
    BudgetRefused {
        /// The budget's decision.
        decision: Decision,
        /// The account, formatted with `Display`.
        account: &'a str,
    },
    /// An account policy in shadow mode let through a request that its budget would have refused.
    #[non_exhaustive]
    BudgetWouldRefuse {
        /// The budget's decision.
        decision: Decision,
        /// The account, formatted with `Display`.
        account: &'a str,
    },
    /// An account policy in shadow mode let through a request that a guard would have refused.
    GuardWouldRefuse(Decision),
    /// The guard refused the request, because its credential has failed authentication too often. A
    /// request without a credential is counted by its address.
    GuardRefused(Decision),
    /// The [address guard](super::AccountPolicy::address_guard) refused the request, because its
    /// address has failed authentication too often.
    AddressGuardRefused(Decision),
    /// A guard's table is full, so the request went on to authentication unguarded.
    GuardFull,
    /// The store is full, so this decision came from a count that may hold other keys' requests.
    ///
    /// This event is reported for every such request. If the request is refused, it comes before
    /// the event for the refusal.
    Overflowed(Decision),
    /// A trusted proxy sent no client address, so the request was counted under the proxy's
    /// address.
    ProxyHeaderAbsent,
    /// An entry in the proxy header is not a valid address, so the request was counted under the
    /// address of the last trusted proxy.
    UnreadableHop,
    /// The request got a 400, because authentication read its path and the router might match a
    /// different one.
    AmbiguousPath,
    /// The request got a 500, because the client's address is unknown.
    #[non_exhaustive]
    NoClientAddress {
        /// A description of the set-up call that is missing.
        remedy: &'static str,
    },
}

impl Event<'_> {
    /// The variant's name in snake case, such as `"guard_refused"`, for logs and metrics.
    pub const fn name(&self) -> &'static str {
        match self {
            Self::Refused(_) => "refused",
            Self::WouldRefuse(_) => "would_refuse",
            Self::BudgetRefused { .. } => "budget_refused",
            Self::BudgetWouldRefuse { .. } => "budget_would_refuse",
            Self::GuardWouldRefuse(_) => "guard_would_refuse",
            Self::GuardRefused(_) => "guard_refused",
            Self::AddressGuardRefused(_) => "address_guard_refused",
            Self::GuardFull => "guard_full",
            Self::Overflowed(_) => "overflowed",
            Self::ProxyHeaderAbsent => "proxy_header_absent",
            Self::UnreadableHop => "unreadable_hop",
            Self::AmbiguousPath => "ambiguous_path",
            Self::NoClientAddress { .. } => "no_client_address",
        }
    }

    /// The decision, if the event is a refusal or would have been one.
    pub const fn decision(&self) -> Option<Decision> {
        match *self {
            Self::Refused(decision)
            | Self::WouldRefuse(decision)
            | Self::BudgetRefused { decision, .. }
            | Self::BudgetWouldRefuse { decision, .. }
            | Self::GuardWouldRefuse(decision)
            | Self::GuardRefused(decision)
            | Self::AddressGuardRefused(decision) => Some(decision),
            Self::GuardFull
            | Self::Overflowed(_)
            | Self::ProxyHeaderAbsent
            | Self::UnreadableHop
            | Self::AmbiguousPath
            | Self::NoClientAddress { .. } => None,
        }
    }
}
