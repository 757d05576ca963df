//! Limitador at the quickest of its settings in which the server sees every request.
//!
//! That is `AsyncRedisStorage`, called directly, with compact keys and with counters resolved in
//! advance. It reads in one round trip and counts in a second, so concurrent calls can pass the
//! limit. `CachedRedisStorage` is left out: it decides in the process, and tells the server later.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use limitador::counter::Counter;
use limitador::limit::Limit;
use limitador::storage::redis::AsyncRedisStorage;
use limitador::storage::{AsyncCounterStorage, Authorization};
use ratewindow_test_redis::load::{AMPLE, rate};
use tokio::runtime::Runtime;

pub struct Peer {
    storage: Arc<AsyncRedisStorage>,
    counters: Arc<[Counter]>,
}

impl Peer {
    pub fn connect(runtime: &Runtime, url: &str, keys: &[String]) -> Self {
        let (most, seconds) = (AMPLE.limit().into(), AMPLE.window().as_secs());
        let variables = ["account".try_into().unwrap()];
        let limit = Arc::new(Limit::with_id("a", "api", most, seconds, [], variables));
        let counter = |key: &String| {
            let context = HashMap::from([("account".to_owned(), key.clone())]).into();
            Counter::new(limit.clone(), &context).unwrap().unwrap()
        };
        let storage = runtime.block_on(AsyncRedisStorage::new(url)).unwrap();
        Self { storage: storage.into(), counters: keys.iter().map(counter).collect() }
    }

    /// The rate of admitted checks, each of which gives what remains and when it resets.
    pub fn checks(&self, runtime: &Runtime, callers: usize, span: Duration) -> f64 {
        let (storage, counters) = (self.storage.clone(), self.counters.clone());
        rate(runtime, callers, span, move |number| {
            let storage = storage.clone();
            let mut asked = vec![counters[number % counters.len()].clone()];
            async move {
                let answer = storage.check_and_update(&mut asked, 1).await;
                assert!(matches!(answer, Ok(Authorization::Ok)));
                assert!(asked[0].remaining().is_some() && asked[0].expires_in().is_some());
            }
        })
    }
}
