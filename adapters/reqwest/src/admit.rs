use std::hash::Hash;

use ratewindow::{Decision, Limiter, Terms};

/// Waits until a local `limiter` admits `key`, for a server that sends no rate-limit headers.
///
/// The decision is a refusal only where the cost [can never fit](Decision::can_never_fit). Nothing
/// is spent while waiting, so a time-out may cancel it. Waiters are admitted in no set order.
///
/// ```
/// use ratewindow::{Limiter, Quota, Terms};
///
/// # #[tokio::main] async fn main() {
/// let limiter = Limiter::new(Quota::per_second(5).rolling());
/// if ratewindow_reqwest::admit(&limiter, "geocoder", Terms::new()).await.is_allowed() {
///     // Send the request.
/// }
/// # }
/// ```
pub async fn admit<K: Hash + ?Sized>(limiter: &Limiter, key: &K, terms: Terms) -> Decision {
    loop {
        let decision = limiter.check_with(key, terms);
        match decision.retry_after() {
            Some(wait) if !decision.can_never_fit() => tokio::time::sleep(wait).await,
            _ => return decision,
        }
    }
}
