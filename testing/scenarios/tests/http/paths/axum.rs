use std::convert::Infallible;
use std::future::ready;

use axum::Router;
use axum::body::Body;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::any;
use ratewindow::policy::{AccountPolicy, Event, KeyPolicy, Permit};
use ratewindow_tower::{AccountLayer, Attempt, LimitLayer};
use tower::util::MapRequestLayer;
use tower::{Layer, Service, ServiceExt};
use tower_http::normalize_path::NormalizePath;

use super::{check_scope, peer, policy, summary};
use crate::fixtures::{Log, Time};

fn routes() -> Router {
    let paths = ["/", "/purge", "/things", "/events/stream", "/f/{*key}"];
    paths.into_iter().fold(Router::new(), |router, path| router.route(path, any(async || "")))
}

macro_rules! scoped {
    ($seen:ident) => {
        scoped!($seen, policy())
    };
    ($seen:ident, $policy:expr) => {{
        let seen = $seen.clone();
        AccountLayer::new($policy, move |attempt| {
            ready(check_scope(&attempt, &seen, StatusCode::FORBIDDEN.into_response()))
        })
    }};
}

fn rewrite(
    from: &'static str,
    to: &'static str,
) -> MapRequestLayer<impl Fn(Request) -> Request + Clone> {
    MapRequestLayer::new(move |mut request: Request| {
        *request.uri_mut() = request.uri().to_string().replace(from, to).parse().unwrap();
        request
    })
}

async fn get<B>(
    app: &(impl Service<Request, Response = Response<B>, Error = Infallible> + Clone),
    target: &str,
    seen: &Log,
) -> String {
    let request = Request::get(target).extension(peer()).body(Body::empty()).unwrap();
    let Ok(response) = app.clone().oneshot(request).await;
    let is_counted = response.headers().contains_key("x-ratelimit-remaining");
    summary(response.status().as_u16(), is_counted, seen)
}

#[tokio::test]
async fn a_path_normalized_under_a_prefix_is_seen_as_it_is_routed() {
    let seen = Log::default();
    let on_routes = NormalizePath::trim_trailing_slash(routes().layer(scoped!(seen)));
    let round_router = NormalizePath::trim_trailing_slash(scoped!(seen).layer(routes()));
    for app in [
        Router::new().nest_service("/api", on_routes.clone()),
        Router::new().nest_service("/api/", on_routes),
        Router::new().nest_service("/api", round_router),
    ] {
        assert_eq!(get(&app, "/api/purge/", &seen).await, "403 free /api/purge");
        assert_eq!(get(&app, "/api/things/?a", &seen).await, "200 counted /api/things?a");
        assert_eq!(get(&app, "/api/events/stream/", &seen).await, "200 free /api/events/stream");
    }
}

#[tokio::test]
async fn a_rewrite_reaches_the_scope_check_the_exemption_and_the_query() {
    let seen = Log::default();
    let rewrites =
        (rewrite("/wipe", "/purge"), rewrite("/events/stream", "/things"), rewrite("all", "n=99"));
    let api = routes().layer(scoped!(seen));
    for app in [
        Router::new().nest_service("/api", rewrites.layer(api.clone())),
        Router::new().fallback_service(rewrites.layer(Router::new().nest("/api", api))),
    ] {
        assert_eq!(get(&app, "/api/wipe", &seen).await, "403 free /api/purge");
        assert_eq!(get(&app, "/api/events/stream", &seen).await, "200 counted /api/things");
        assert_eq!(get(&app, "/api/things?all", &seen).await, "200 counted /api/things?n=99");
    }
}

#[tokio::test]
async fn a_prefix_has_the_values_that_its_router_captured() {
    let seen = Log::default();
    let tenants = Router::new()
        .nest_service("/{id}/p/{project}", routes().layer(scoped!(seen)))
        .nest("/x/v{version}", routes().layer(scoped!(seen)));
    let app = Router::new().nest_service("/{id}", rewrite("/me/", "/42/").layer(tenants.clone()));
    for (sent, expected) in [
        ("/eu/7/p/a/things", "200 counted /eu/7/p/a/things"),
        ("/eu/me/p/a/things", "200 counted /eu/42/p/a/things"),
        ("/eu//7/p/%61%2Fb%25/things", "200 counted /eu/7/p/a%2Fb%25/things"),
        ("/eu/%FF/p/a/things", "400 counted /{id}/{id}/p/{project}/things"),
    ] {
        assert_eq!(get(&app, sent, &seen).await, expected);
    }
    assert_eq!(get(&tenants, "/x/v2/things", &seen).await, "200 counted /x/v2/things");
}

#[tokio::test]
async fn slashes_that_nesting_drops_are_dropped_and_no_others() {
    let seen = Log::default();
    let app = Router::new().nest_service("/api", routes().layer(scoped!(seen)));
    for (sent, expected) in [
        ("/api//purge", "403 free /api/purge"),
        ("/api//f/a//b", "200 counted /api/f/a//b"),
        ("/api", "200 counted /api"),
        ("/api/", "200 counted /api"),
        ("/api//", "200 counted /api"),
    ] {
        assert_eq!(get(&app, sent, &seen).await, expected);
    }
}

#[tokio::test]
async fn a_scope_check_on_a_path_that_may_be_routed_otherwise_lets_nothing_through() {
    let seen = Log::default();
    let log = seen.clone();
    let observed = || {
        let log = log.clone();
        policy().observer(move |event: &Event<'_>, _| log.push(event.name().into()))
    };
    let outside = Router::new().nest_service("/api", routes()).layer(scoped!(seen, observed()));
    assert_eq!(get(&outside, "/api//purge", &seen).await, "403 free /api/purge");
    assert_eq!(get(&outside, "/api/f/a//b", &seen).await, "400 counted /api/f/a/b ambiguous_path");

    let after_routing = routes().layer(scoped!(seen)).layer(rewrite("/purge", "/things"));
    let app = Router::new().nest("/api", after_routing);
    assert_eq!(get(&app, "/api/purge", &seen).await, "400 counted /api/things");

    let after_routing = Router::new().route("/a/", any(async || "")).layer(scoped!(seen));
    let app = after_routing.layer(rewrite("/a/", "/a"));
    assert_eq!(get(&app, "/a/", &seen).await, "400 counted /a");
}

#[tokio::test]
async fn such_a_path_is_never_exempt_but_is_served_if_no_scope_depends_on_it() {
    let seen = Log::default();
    let accounts =
        |policy: AccountPolicy| AccountLayer::new(policy, async |_| Ok(Permit::new(1, ())));
    let inside = Router::new().nest_service("/api", routes().layer(accounts(policy())));
    assert_eq!(get(&inside, "/api/events//stream", &seen).await, "404 counted");
    assert_eq!(get(&inside, "/api//events/stream", &seen).await, "200 free");

    let outside = Router::new().nest_service("/api", routes()).layer(accounts(policy()));
    assert_eq!(get(&outside, "/api/f/a//b", &seen).await, "200 counted");
}

#[tokio::test]
async fn authentication_and_the_observer_can_tell_such_a_path() {
    let seen = Log::default();
    let (heard, asked) = (seen.clone(), seen.clone());
    let policy = AccountPolicy::with_guard(Time::start().fixed(9), Time::start().fixed(0))
        .shadow(true)
        .observer(move |_, request| heard.push(request.is_path_ambiguous().to_string()));
    let accounts = AccountLayer::new(policy, move |attempt: Attempt| {
        asked.push(attempt.is_path_ambiguous().to_string());
        ready(Ok(Permit::new(1, ())))
    });
    let app = Router::new().nest_service("/api", routes()).layer(accounts);
    assert_eq!(get(&app, "/api/f/a//b", &seen).await, "200 counted true true");
    assert_eq!(get(&app, "/api/f/a/b", &seen).await, "200 counted false false");
}

#[tokio::test]
async fn keys_and_skips_go_by_the_routed_path() {
    let seen = Log::default();
    let policy =
        KeyPolicy::keyed_by(Time::start().fixed(1), |request| Some(request.path().to_owned()))
            .skip(|request| request.path() == "/api/events/stream");
    let api = NormalizePath::trim_trailing_slash(routes().layer(LimitLayer::new(policy)));
    let app = Router::new().nest_service("/api", api);
    assert_eq!(get(&app, "/api/things", &seen).await, "200 counted");
    assert_eq!(get(&app, "/api/things/", &seen).await, "429 counted");
    assert_eq!(get(&app, "/api/events/stream/", &seen).await, "200 free");
    assert_eq!(get(&app, "/api/events//stream", &seen).await, "404 counted");
}
