//! What only tower has: other servers than axum's, and readiness.

use std::convert::Infallible;
use std::net::SocketAddr;

use axum::Router;
use axum::body::Body;
use axum::http::{Request, Response};
use axum::routing::any;
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use ratewindow::policy::{AccountPolicy, AddressPolicy, Denial, Permit};
use ratewindow_tower::{AccountLayer, Attempt, LimitLayer};
use tokio::net::TcpListener;
use tower::{ServiceBuilder, ServiceExt};

use crate::client::{self, send};
use crate::fixtures::{Later, Time};

async fn hello<B>(_: Request<B>) -> Result<Response<String>, Infallible> {
    Ok(Response::new("hello".into()))
}

async fn listen() -> (SocketAddr, TcpListener) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    (listener.local_addr().unwrap(), listener)
}

async fn get(address: SocketAddr) -> client::Response {
    tokio::task::spawn_blocking(move || send(address, "GET /", &[])).await.unwrap()
}

#[tokio::test]
async fn axum_served_without_connect_info_names_the_missing_call() {
    let (address, listener) = listen().await;
    let app = Router::new().layer(LimitLayer::new(AddressPolicy::default()));
    tokio::spawn(axum::serve(listener, app).into_future());
    let got = get(address).await;
    assert!(got.status == 500 && got.body.contains("into_make_service_with_connect_info"));
}

#[tokio::test]
async fn hyper_brings_the_peer_as_an_extension() {
    let (address, listener) = listen().await;
    let limit = LimitLayer::new(AddressPolicy::new(Time::start().rolling(1)));
    tokio::spawn(async move {
        while let Ok((stream, peer)) = listener.accept().await {
            let service =
                ServiceBuilder::new().layer(axum::Extension(peer)).layer(&limit).service_fn(hello);
            let service = TowerToHyperService::new(service);
            tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
        }
    });
    assert_eq!(get(address).await.body, "hello");
    assert_eq!(get(address).await.status, 429);
}

/// A concurrency limit panics if it is called without being ready, and hangs if a permit is lost.
#[tokio::test]
async fn the_instance_that_was_made_ready_is_the_one_called() {
    let service = ServiceBuilder::new()
        .layer(axum::Extension(SocketAddr::from(([192, 0, 2, 1], 1))))
        .layer(LimitLayer::new(AddressPolicy::new(Later(Time::start().rolling(3)))))
        .layer(AccountLayer::new(AccountPolicy::new(Time::start().fixed(2)), async |_| {
            Ok(Permit::new(1, ()))
        }))
        .concurrency_limit(1)
        .service_fn(hello);
    for expected in [200, 200, 429, 429, 429] {
        let call = service.clone().oneshot(Request::new(Body::empty()));
        let Ok(response) =
            tokio::time::timeout(std::time::Duration::from_secs(30), call).await.unwrap();
        assert_eq!(response.status(), expected);
    }
}

#[tokio::test]
async fn a_doubled_slash_that_axum_ignores_does_not_slip_past_a_scope_check() {
    let name_the_path = async |attempt: Attempt| -> Result<Permit<u8, ()>, _> {
        let response = Response::builder().header("path", attempt.path()).body(Body::empty());
        Err(Denial::Internal(response.unwrap()))
    };
    let layer = AccountLayer::new(AccountPolicy::default(), name_the_path);
    let api = Router::new().route("/purge", any(async || "")).route("/f/{*key}", any(async || ""));
    let mount = |api| Router::new().nest_service("/api", Router::new().nest_service("/v1", api));
    let (inside, outside) =
        (mount(api.clone().layer(layer.clone())), mount(api.clone()).layer(layer));
    let call = async |app: Router, path| {
        let request = Request::get(path).extension(SocketAddr::from(([192, 0, 2, 1], 1)));
        app.oneshot(request.body(Body::empty()).unwrap()).await.unwrap()
    };

    assert_eq!(call(mount(api), "/api//v1//purge").await.status(), 200);
    for (app, sent, seen) in [
        (&inside, "/api//v1//purge", "/api/v1/purge"),
        (&outside, "/api//v1//purge", "/api/v1/purge"),
        (&inside, "/api/v1//f/a//b", "/api/v1/f/a//b"),
    ] {
        assert_eq!(call(app.clone(), sent).await.headers()["path"], seen);
    }
}
