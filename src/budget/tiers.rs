//! Named plans that are replaced as one.

use alloc::collections::BTreeMap;
use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;
use std::sync::{PoisonError, RwLock};

use super::Budget;
use crate::{InvalidLimit, Plan};

/// A [`Budget`] for each of several named plans, which can be replaced while serving.
///
/// Clones share their plans. All the tiers use the same storage, so a limit can keep its counts
/// when an account changes tier or the plans are reloaded. [`Budget::with_plan`] says when it does.
///
/// ```
/// use ratewindow::{Budget, Tiers};
///
/// let tiers = Tiers::new(Budget::new("60/min".parse()?)?, ["pro"]);
/// tiers.load([("pro".into(), "10/s, 50000/month".parse()?)].into())?;
///
/// assert_eq!(tiers.get("pro").plan().to_string(), "10/s, 50000/month");
/// assert_eq!(tiers.get("trial").plan().to_string(), "60/min");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Tiers(Arc<Inner>);

#[derive(Debug)]
struct Inner {
    default: Budget,
    required: Vec<String>,
    loaded: RwLock<BTreeMap<String, Budget>>,
}

impl Tiers {
    /// Creates a set of tiers that use the same storage as `default`. It has no plans until you
    /// call [`load`](Self::load).
    ///
    /// Every load must include the `required` names, so that a typo in a config file cannot move a
    /// tier to the default plan.
    pub fn new<'a>(default: Budget, required: impl IntoIterator<Item = &'a str>) -> Self {
        let required = required.into_iter().map(String::from).collect();
        Self(Arc::new(Inner { default, required, loaded: RwLock::default() }))
    }

    /// Replaces all the plans at once. With the `serde` feature, you can deserialize `plans` from a
    /// config file.
    ///
    /// # Errors
    ///
    /// Fails if a required name is missing or a plan cannot be counted. The earlier plans then stay
    /// in force.
    pub fn load(&self, plans: BTreeMap<String, Plan>) -> Result<(), InvalidLimit> {
        let Inner { default, required, loaded } = &*self.0;
        if let Some(name) = required.iter().find(|&name| !plans.contains_key(name)) {
            return Err(InvalidLimit::new(name, "this tier has no plan"));
        }
        let budgets = plans.into_iter().map(|(name, plan)| match default.with_plan(plan) {
            Ok(budget) => Ok((name, budget)),
            Err(error) => Err(InvalidLimit::new(&name, error)),
        });
        let mut budgets = budgets.collect::<Result<_, _>>()?;
        // Requests wait for the swap alone, and not for the old plans to be freed.
        core::mem::swap(&mut *loaded.write().unwrap_or_else(PoisonError::into_inner), &mut budgets);
        Ok(())
    }

    /// Returns the budget of the tier `name`, or the default budget if no such plan is loaded.
    ///
    /// Call this for each request. A budget that you hold on to keeps its old plan after a reload.
    #[must_use]
    pub fn get(&self, name: &str) -> Budget {
        let loaded = self.0.loaded.read().unwrap_or_else(PoisonError::into_inner);
        loaded.get(name).unwrap_or(&self.0.default).clone()
    }
}
