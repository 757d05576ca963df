//! What pacing costs: in the core, and through reqwest with and without the middleware.

use std::hint::black_box;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use http::{Extensions, HeaderMap, HeaderName};
use ratewindow::pacer::{Pacer, Pacing, Reply, Step};
use ratewindow_reqwest::Paced;
use reqwest::{Request, Response, ResponseBuilderExt, Url};
use reqwest_middleware::{ClientBuilder, ClientWithMiddleware, Middleware, Next};
use tokio::runtime::Runtime;
use tokio::task::JoinSet;

const PLAIN: &[(&str, &str)] = &[
    ("x-ratelimit-limit", "1000000"),
    ("x-ratelimit-remaining", "999999"),
    ("x-ratelimit-reset", "1750000080"),
];
const IETF: &[(&str, &str)] = &[
    ("ratelimit", r#""default";r=999999;t=12"#),
    ("ratelimit-policy", r#""default";q=1000000;w=60"#),
];
const FOUR_LEFT: &[(&str, &str)] = &[("x-ratelimit-remaining", "4"), ("x-ratelimit-reset", "60")];

fn headers(budget: &[(&str, &str)], others: usize) -> HeaderMap {
    let mut headers = HeaderMap::new();
    let mut add = |name: &str, value: &str| {
        headers.append(name.parse::<HeaderName>().unwrap(), value.parse().unwrap());
    };
    add("date", "Sun, 15 Jun 2025 15:07:48 GMT");
    budget.iter().for_each(|(name, value)| add(name, value));
    (0..others).for_each(|n| add(&format!("x-other-header-{n}"), &"v".repeat(200)));
    headers
}

/// Nanoseconds for each of the `operations` that `run` makes: the median of five runs.
fn nanos_each(operations: usize, mut run: impl FnMut()) -> f64 {
    let mut runs = [(); 5].map(|()| {
        let start = Instant::now();
        run();
        start.elapsed()
    });
    runs.sort();
    runs[2].as_nanos() as f64 / operations as f64
}

fn time_reading() {
    let many: Vec<_> = (0..100).map(|n| format!(r#""policy-{n}";r={};t=12"#, 900 - n)).collect();
    for (name, headers) in [
        ("X-RateLimit", headers(PLAIN, 0)),
        ("IETF", headers(IETF, 0)),
        ("X-RateLimit among 100 other headers", headers(PLAIN, 100)),
        ("IETF with 100 limits", headers(&[("ratelimit", &many.join(", "))], 0)),
        ("a value of 1 MiB", headers(&[("ratelimit", &"a,".repeat(1 << 19))], 0)),
    ] {
        let read = |_| _ = black_box(Reply::read(200, black_box(&headers), SystemTime::UNIX_EPOCH));
        println!("read {name}: {:.0} ns", nanos_each(20_000, || (0..20_000).for_each(read)));
    }
}

fn time_the_state_machine() {
    const REQUESTS: usize = 1_000_000;
    let mut reply = Reply::default();
    reply.reset = Some(Duration::from_secs(60));
    for in_flight in [1, 64, 100_000] {
        let nanos = nanos_each(REQUESTS, || {
            let mut pacer = Pacer::new(Pacing::new());
            let mut tickets = std::collections::VecDeque::new();
            for sent in 0..REQUESTS {
                let now = black_box(Duration::from_micros(sent as u64));
                let Step::Send(ticket) = pacer.poll(now) else { panic!("held back") };
                tickets.push_back(ticket);
                if sent == 0 || tickets.len() == in_flight {
                    // A rising Remaining makes the pacer keep the most readings.
                    reply.remaining = Some(1_000_000 + sent as u32);
                    pacer.record(tickets.pop_front().unwrap(), black_box(&reply), now);
                }
            }
        });
        println!("poll and record, {in_flight} in flight: {nanos:.0} ns");
    }
}

/// Answers in place of a server, after letting other tasks run.
struct Canned(HeaderMap);

#[async_trait::async_trait]
impl Middleware for Canned {
    async fn handle(
        &self,
        request: Request,
        _: &mut Extensions,
        _: Next<'_>,
    ) -> reqwest_middleware::Result<Response> {
        tokio::task::yield_now().await;
        let mut response = http::Response::builder().url(request.url().clone()).body("").unwrap();
        *response.headers_mut() = self.0.clone();
        Ok(response.into())
    }
}

async fn send(client: &ClientWithMiddleware, urls: &Arc<[Url]>, tasks: usize, requests: usize) {
    let work = |task| {
        let (client, urls) = (client.clone(), Arc::clone(urls));
        async move {
            for n in (task..requests).step_by(tasks) {
                let request = client.get(urls[n % urls.len()].clone()).bearer_auth("key");
                assert_eq!(request.send().await.unwrap().status(), 200);
            }
        }
    };
    (0..tasks).map(work).collect::<JoinSet<_>>().join_all().await;
}

fn compare(
    runtime: &Runtime,
    name: &str,
    (tasks, requests): (usize, usize),
    urls: &Arc<[Url]>,
    finish: impl Fn(ClientBuilder) -> ClientBuilder,
) {
    let start = || ClientBuilder::new(reqwest::Client::builder().no_proxy().build().unwrap());
    let [bare, paced] = [start(), start().with(Paced::default())].map(|builder| {
        let client = finish(builder).build();
        nanos_each(requests, || runtime.block_on(send(&client, urls, tasks, requests)))
    });
    println!("{name}: {bare:.0} ns bare, {paced:.0} ns paced, {:+.0} ns", paced - bare);
}

fn time_the_middleware(runtime: &Runtime) {
    for (name, hosts, tasks, headers) in [
        ("1 host, 1 task", 1, 1, headers(PLAIN, 0)),
        ("1 host, 1 task, IETF", 1, 1, headers(IETF, 0)),
        ("1 host, 1 task, 100 other headers", 1, 1, headers(PLAIN, 100)),
        ("1 host, 64 tasks", 1, 64, headers(PLAIN, 0)),
        ("1 host, 10,000 tasks", 1, 10_000, headers(PLAIN, 0)),
        ("1 host, 10,000 tasks waiting for 4 places", 1, 10_000, headers(FOUR_LEFT, 0)),
        ("100,000 hosts, 64 tasks", 100_000, 64, headers(PLAIN, 0)),
    ] {
        let urls = (0..hosts).map(|n| format!("http://api-{n}.test/").parse().unwrap()).collect();
        let canned = |builder: ClientBuilder| builder.with(Canned(headers.clone()));
        compare(runtime, name, (tasks, 100_000), &urls, canned);
    }
}

fn time_over_loopback(runtime: &Runtime) {
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let urls = [format!("http://{}/", listener.local_addr().unwrap()).parse().unwrap()].into();
    let headers = headers(PLAIN, 0);
    let api = axum::Router::new().fallback(move || async move { headers });
    runtime.spawn(axum::serve(listener, api).into_future());
    compare(runtime, "over loopback, 64 tasks", (64, 30_000), &urls, |builder| builder);
}

fn main() {
    time_reading();
    time_the_state_machine();
    let runtime = Runtime::new().unwrap();
    time_the_middleware(&runtime);
    time_over_loopback(&runtime);
}
