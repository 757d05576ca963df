//! The plain layer beside tower_governor, both keyed by the peer and both sending headers.

use std::time::Duration;

use axum::Router;
use axum::body::Body;
use http::header::CONTENT_TYPE;
use http::{HeaderName, HeaderValue, Response};
use ratewindow::policy::AddressPolicy;
use ratewindow_tower::LimitLayer;
use tower::layer::layer_fn;
use tower::layer::util::Identity;
use tower::util::MapResponseLayer;
use tower_governor::GovernorLayer;
use tower_governor::governor::GovernorConfigBuilder;

use crate::harness::medians;
use crate::tower::Load;
use crate::work::{self, CALLS, CLIENTS};

static JSON: [(HeaderName, &str); 1] = [(CONTENT_TYPE, "application/json")];

/// Times the four layers, each placed by `$place`, and prints one row.
macro_rules! compare {
    ($name:expr, $load:expr, $limit:expr, $policy:expr, |$layer:ident| $place:expr) => {{
        let governor = || {
            let mut config = GovernorConfigBuilder::default();
            config.period(Duration::from_secs(60) / $limit).burst_size($limit);
            GovernorLayer::<_, _, Body>::new(config.use_headers().finish().expect("a valid quota"))
        };
        let times = medians(&[
            ("bare", &|| compare!($load, $layer = Identity::new(), $place)),
            ("static", &|| compare!($load, $layer = MapResponseLayer::new(three_static), $place)),
            ("governor", &|| compare!($load, $layer = governor(), $place)),
            ("ours", &|| compare!($load, $layer = LimitLayer::new($policy), $place)),
        ]);
        print_row($name, [1, 2, 3].map(|case| times[case] - times[0]));
    }};
    ($load:expr, $layer:ident = $made:expr, $place:expr) => {{
        let $layer = $made;
        $load.time(200, $place)
    }};
}

pub fn run() {
    println!("Added to a bare call, in ns");
    println!(
        "  {:<48} {:>8} {:>8} {:>10} {:>6}",
        "", "3 static", "governor", "ratewindow", "ratio"
    );
    let load = |clients, calls| Load { clients, calls, response_headers: &JSON, ..Load::default() };
    let json = |clients| load(clients, (clients, CALLS));
    let default = AddressPolicy::default;
    for clients in [3_000, 10_000, 30_000, 100_000, 300_000] {
        // The first of these includes all of both limiters' growth.
        for (before, timed) in [(0, 3), (3, 5)] {
            let name = format!(
                "address policy, {clients} clients, calls {} to {}",
                before + 1,
                before + timed
            );
            compare!(
                &name,
                load(clients, (before * clients, timed * clients)),
                60,
                default(),
                |layer| layer
            );
        }
    }
    compare!("fixed window, 10,000 clients", json(CLIENTS), 60, work::fixed(60), |layer| layer);
    compare!(
        "fixed window, 1 client, limit 1,000,000",
        json(1),
        1_000_000,
        work::fixed(1_000_000),
        |layer| layer
    );
    compare!("address policy, 10,000, in an axum Router", json(CLIENTS), 60, default(), |layer| {
        layer_fn(move |handler| Router::new().route_service("/", handler).layer(layer.clone()))
    });
}

fn print_row(name: &str, [floor, governor, ours]: [f64; 3]) {
    let ratio = ours / governor;
    println!("  {name:<48} {floor:>8.0} {governor:>8.0} {ours:>10.0} {ratio:>6.2}");
}

/// What any layer pays to send three headers, before it counts or formats anything.
fn three_static(mut response: Response<Body>) -> Response<Body> {
    let headers = response.headers_mut();
    let value = || const { HeaderValue::from_static("60") };
    headers.insert(const { HeaderName::from_static("ratelimit-limit") }, value());
    headers.insert(const { HeaderName::from_static("ratelimit-remaining") }, value());
    headers.insert(const { HeaderName::from_static("ratelimit-reset") }, value());
    response
}
