//! Start-up, which fails on whatever would later make every call fall back.

use std::collections::HashMap;
use std::sync::Arc;

use futures_util::future::{select_ok, try_join_all};
use redis::{Value, from_redis_value_ref};

use super::slots::{self, Shard};
use super::{Endpoint, Router, Shared, lane};
use crate::Error;
use crate::call::{Call, Operation};
use crate::counter::Counter;

/// `seeds` is not empty.
pub(crate) async fn start(seeds: Vec<Endpoint>, shared: Shared) -> Result<Arc<Router>, Error> {
    let patience = shared.patience();
    let surveys = seeds.iter().map(|seed| Box::pin(seed.within(patience, survey(seed))));
    let cluster = select_ok(surveys.collect::<Vec<_>>()).await?.0;
    let clustered = cluster.is_some();
    let shards = match (cluster, &seeds[..]) {
        (Some(shards), _) => shards,
        (None, [one]) => vec![Shard { slots: 0..=0, primary: one.clone(), replicas: Vec::new() }],
        (None, _) => return Err(Error::Url("only a cluster can have more than one".into())),
    };

    let probe_slot =
        if clustered { slots::slot_of(Counter::PROBE, &shared.script.names) } else { 0 };
    let probed = shards.iter().find(|shard| shard.slots.contains(&probe_slot));
    let probed = probed.map(|shard| shard.primary.address());
    let primaries: HashMap<_, _> =
        shards.iter().map(|shard| (shard.primary.address(), &shard.primary)).collect();
    let mut connections = Vec::new();
    for (address, primary) in primaries {
        let (shared, is_probed) = (&shared, probed == Some(address));
        connections.push(async move {
            let mut connection = lane::open(primary, shared, patience).await?;
            if is_probed {
                // A write shows up a replica, a full server, and a user who may not touch the keys.
                // A reset alone deletes a rolling key, which takes a right of its own.
                let calls = [Operation::Reset, Operation::Check { cost: 1 }];
                let calls = calls.map(|call| Call::new(Counter::PROBE, call).0);
                for run in [&calls[..1], &calls] {
                    let write = shared.script.command(run);
                    primary.within(patience, connection.ask::<()>(&write)).await?;
                }
            }
            if clustered {
                // Otherwise the lack of this right would show only when a slot moves.
                primary.within(patience, connection.ask::<()>(&redis::cmd("ASKING"))).await?;
            }
            Ok::<_, Error>((primary.clone(), connection))
        });
    }
    let connections = try_join_all(connections).await?;
    Ok(Router::new(Arc::new(shared), &shards, connections, clustered.then_some(seeds)))
}

/// The shards of the seed's cluster, or `None` if it is a single server.
async fn survey(seed: &Endpoint) -> Result<Option<Vec<Shard>>, Error> {
    let mut connection = seed.connect().await?;
    let hello: HashMap<String, Value> = connection.ask(redis::cmd("HELLO").arg(3)).await?;
    let mode = hello.get("mode").and_then(|mode| from_redis_value_ref::<String>(mode).ok());
    match mode.as_deref() {
        Some("cluster") => slots::read(seed, &mut connection).await.map(Some),
        _ => Ok(None),
    }
}
