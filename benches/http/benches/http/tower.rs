//! Each policy and setting through tower.

use std::convert::Infallible;
use std::future::{Ready, ready};
use std::hint::black_box;
use std::task::{Context, Poll};

use axum::body::Body;
use axum::extract::ConnectInfo;
use http::header::AUTHORIZATION;
use http::{HeaderName, HeaderValue, Request, Response};
use ratewindow::headers::{Dialect, PolicyName};
use ratewindow::policy::{AccountPolicy, AddressPolicy, KeyPolicy};
use ratewindow::{Limiter, Quota, Terms};
use ratewindow_tower::{AccountLayer, LimitLayer};
use tower::layer::util::Identity;
use tower::{Layer, Service};

use crate::harness::{at_once, per_call, print_overheads};
use crate::work::{self, BEARER, CALLS, CLIENTS};

type Headers<'a> = &'a [(HeaderName, &'static str)];

pub struct Load<'a> {
    pub clients: u32,
    /// The calls that come before the timed ones, and then those.
    pub calls: (u32, u32),
    pub request_headers: Headers<'a>,
    pub response_headers: Headers<'a>,
}

impl Default for Load<'_> {
    fn default() -> Self {
        Self {
            clients: CLIENTS,
            calls: (CLIENTS, CALLS),
            request_headers: &[],
            response_headers: &[],
        }
    }
}

fn parsed(headers: Headers<'_>) -> &'static [(HeaderName, HeaderValue)] {
    let parse = |(name, value): &(HeaderName, &'static str)| {
        (name.clone(), HeaderValue::from_static(value))
    };
    headers.iter().map(parse).collect::<Vec<_>>().leak()
}

impl Load<'_> {
    /// Checks that nearly every call has `status`: a window may end under a run of refusals.
    pub fn time<L, B>(&self, status: u16, layer: L) -> f64
    where
        L: Layer<
                Handler,
                Service: Service<Request<Body>, Response = Response<B>, Error = Infallible>,
            >,
    {
        let mut service = layer.layer(Handler(parsed(self.response_headers)));
        let headers = parsed(self.request_headers);
        let mut others = 0;
        let time = per_call(self.calls.0, self.calls.1, |call| {
            let mut request = Request::new(Body::empty());
            request.extensions_mut().insert(ConnectInfo(work::peer(call, self.clients)));
            for (name, value) in headers {
                request.headers_mut().insert(name.clone(), value.clone());
            }
            let Ok(response) = at_once(service.call(black_box(request)));
            others += u32::from(black_box(&response).status() != status);
        });
        assert!(others <= 2, "{others} calls did not get {status}");
        time
    }
}

#[derive(Clone)]
pub struct Handler(&'static [(HeaderName, HeaderValue)]);

impl Service<Request<Body>> for Handler {
    type Response = Response<Body>;
    type Error = Infallible;
    type Future = Ready<Result<Response<Body>, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, _: Request<Body>) -> Self::Future {
        let mut response = Response::new(Body::empty());
        for (name, value) in self.0 {
            response.headers_mut().insert(name.clone(), value.clone());
        }
        ready(Ok(response))
    }
}

pub fn run() {
    let load = Load { request_headers: &[(AUTHORIZATION, BEARER)], ..Load::default() };
    let plain = |status, policy: AddressPolicy| load.time(status, LimitLayer::new(policy));
    let account = |status, policy| load.time(status, AccountLayer::new(policy, work::authenticate));
    let by_header = || {
        let limiter = Limiter::new(Quota::per_minute(1_000_000));
        let policy = KeyPolicy::keyed_by(limiter, |r| r.header("authorization").map(Vec::from));
        load.time(200, LimitLayer::new(policy.terms(|_| Terms::new().with_cost(2))))
    };
    let draft = Dialect::Draft8Delay(PolicyName::DEFAULT);
    print_overheads(
        "tower, 10,000 clients",
        &[
            ("bare", &|| load.time(200, Identity::new())),
            ("fixed window by address", &|| plain(200, work::fixed(60))),
            ("the same, in draft 8's headers", &|| plain(200, work::fixed(60).dialect(draft))),
            ("the same, refused", &|| plain(429, work::fixed(0))),
            ("the same, skipped", &|| plain(200, work::fixed(0).skip(|_| true))),
            ("fixed window by a header, with a cost", &by_header),
            ("address policy", &|| plain(200, AddressPolicy::default())),
            ("account policy", &|| account(200, work::accounts(60))),
            ("the same, refused", &|| account(429, work::accounts(0))),
            ("three fixed windows by address", &|| plain(200, AddressPolicy::new(work::three()))),
            ("account policy, three fixed windows", &|| {
                account(200, AccountPolicy::new(work::three()))
            }),
            ("account policy, one, sharing its usage", &|| {
                account(200, work::accounts(60).share_usage())
            }),
        ],
    );
}
