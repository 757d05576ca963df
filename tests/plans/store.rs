//! What a budget asks of a store, and makes of its answers.

use std::sync::{Arc, Mutex};

use ratewindow::policy::ClientAddress;
use ratewindow::store::{Answer, Key, Store};
use ratewindow::{Budget, ConfigError, Decision, Quota, Receipt, Tally, Terms};

use crate::budget::{ONE, now};

/// Admits everything, and decides locally for each limit whose name starts with `local`.
#[derive(Default)]
struct Recorder {
    tables: Mutex<Vec<(String, Quota)>>,
    keys: Mutex<Vec<Vec<u8>>>,
}

impl Store for Recorder {
    fn open(&self, name: &str, quota: Quota) -> Result<usize, ConfigError> {
        let mut tables = self.tables.lock().unwrap();
        tables.push((name.into(), quota));
        Ok(tables.len() - 1)
    }

    fn check(
        &self,
        claims: &[(usize, &[u8], Terms)],
        _: bool,
    ) -> Answer<(Vec<Decision>, Vec<Receipt>)> {
        self.peek(claims).map(|decisions| (decisions, Vec::new()))
    }

    fn peek(&self, claims: &[(usize, &[u8], Terms)]) -> Answer<Vec<Decision>> {
        *self.keys.lock().unwrap() = claims.iter().map(|(_, key, _)| key.to_vec()).collect();
        let tables = self.tables.lock().unwrap();
        let decisions = claims.iter().map(|&(table, _, terms)| {
            let (name, quota) = &tables[table];
            let decision = Tally::new(0, 0, 1_000).peek(*quota, terms);
            if name.starts_with("local") { decision.into_local() } else { decision }
        });
        Answer::Ready(decisions.collect())
    }

    fn settle(&self, _: Vec<(Receipt, u32)>) -> Answer<bool> {
        unreachable!("no receipt is issued")
    }

    fn reset(&self, _: &[(usize, &[u8], Terms)]) -> Answer<bool> {
        unreachable!("nothing is reset")
    }
}

fn start(plan: &str) -> (Budget, Arc<Recorder>) {
    let store = Arc::new(Recorder::default());
    (Budget::in_store(store.clone(), plan.parse().unwrap()).unwrap(), store)
}

fn bytes(key: impl Key) -> Vec<u8> {
    let mut out = Vec::new();
    key.encode(&mut out);
    out
}

#[test]
fn each_limit_is_asked_about_its_own_key() {
    let (budget, store) = start("9/s, 9/s per address, 9/s per site");
    let client = ClientAddress::peer().client([192, 0, 2, 1].into());
    assert!(now(budget.check(&client.with_key("a"), ONE)).is_allowed());
    assert_eq!(*store.keys.lock().unwrap(), [bytes("a"), bytes(client), vec![]]);
    assert!(now(budget.check("a", ONE)).is_allowed());
    assert_eq!(*store.keys.lock().unwrap(), [bytes("a"), bytes("a"), vec![]]);
}

#[test]
fn a_keys_own_limit_replaces_only_the_first() {
    let usage = now(start("5/s, 9/min").0.peek("a", ONE.with_limit(20, 1)));
    assert_eq!(usage.limits().map(|(_, decision)| decision.limit()).collect::<Vec<_>>(), [20, 9]);
}

#[test]
fn a_decision_is_local_if_that_of_any_limit_is() {
    let plans = ["1/s, 9/h", "local: 1/s, 9/h", "1/s, local: 9/h", "local: 1/s, local-2: 9/h"];
    let are_local = plans.map(|plan| now(start(plan).0.check("a", ONE)).is_local());
    assert_eq!(are_local, [false, true, true, true]);
}

#[test]
fn buckets_that_differ_only_in_size_share_a_table() {
    let (budget, store) = start("10/s smooth burst 20");
    for (plan, tables) in [("30/s smooth burst 60", 1), ("30/s smooth burst 40", 2)] {
        budget.with_plan(plan.parse().unwrap()).unwrap();
        assert_eq!(store.tables.lock().unwrap().len(), tables, "{plan}");
    }
}
