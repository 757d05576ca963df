//! The handlers, which know nothing of rate limits.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::sse::{Event, Sse};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post, put};
use axum::{Extension, Json, Router};
use futures_util::{StreamExt, stream};
use serde_json::json;

use crate::accounts::{Accounts, Identity};
use crate::problem;
use crate::shutdown::Shutdown;

pub fn api(shutdown: Shutdown) -> Router {
    Router::new()
        .route("/things", get(list_things).post(create_thing))
        .route("/events/stream", get(events))
        .fallback(async || problem::not_found("No such route."))
        .with_state(shutdown)
}

pub fn login() -> Router {
    Router::new().route("/login", post(async || Json(json!({ "logged_in": true }))))
}

pub fn admin(accounts: Arc<Accounts>) -> Router {
    Router::new().route("/accounts/{account}/limit", put(set_limit)).with_state(accounts)
}

async fn list_things(identity: Option<Extension<Identity>>) -> impl IntoResponse {
    let account = identity.map(|identity| identity.account);
    Json(json!({ "account": account, "things": ["anvil", "rocket"] }))
}

async fn create_thing(identity: Option<Extension<Identity>>) -> impl IntoResponse {
    let account = identity.map(|identity| identity.account);
    (StatusCode::CREATED, Json(json!({ "account": account, "created": true })))
}

async fn events(State(shutdown): State<Shutdown>) -> impl IntoResponse {
    let seconds = tokio::time::interval(Duration::from_secs(1));
    let ticks = stream::unfold((seconds, 0_u64), async |(mut seconds, count)| {
        seconds.tick().await;
        let event = Event::default().event("tick").data(count.to_string());
        Some((Ok::<_, Infallible>(event), (seconds, count + 1)))
    });
    Sse::new(ticks.take_until(shutdown.begun()))
}

async fn set_limit(
    State(accounts): State<Arc<Accounts>>,
    Path(account): Path<String>,
    body: String,
) -> Response {
    match body.trim().parse() {
        Ok(limit) if accounts.set_limit(&account, limit) => {
            Json(json!({ "account": account, "limit": limit })).into_response()
        }
        Ok(_) => problem::not_found("No such account."),
        Err(_) => {
            let message = "The body must be a whole number from 0 to 4294967295.";
            problem::new(StatusCode::BAD_REQUEST, "invalid_limit", message)
        }
    }
}
