//! A paid API, whose tiers come from a file that can be reloaded. docs/plans.md has a tour.

#[path = "../common/serve.rs"]
mod serve;

#[cfg(test)]
mod tests;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;

use axum::extract::{ConnectInfo, Path, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Extension, Json, Router};
use clap::Parser;
use ratewindow::headers::Dialect;
use ratewindow::policy::{AccountPolicy, ClientAddress, Denial, Permit};
use ratewindow::{Budget, Terms, Tiers, Usage};
use ratewindow_tower::{AccountLayer, Attempt, refusal};
use serde::Deserialize;

use crate::serve::Failure;

/// A paid API with three tiers.
#[derive(Parser)]
struct Flags {
    /// The tiers' plans
    #[arg(long, value_name = "FILE", default_value = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/paid_api/plans.toml"))]
    plans: PathBuf,

    #[command(flatten)]
    server: serve::Flags,
}

#[derive(Clone)]
struct App {
    file: PathBuf,
    tiers: Tiers,
}

impl App {
    /// A file with a mistake leaves the old plans in force.
    fn load_plans(&self) -> Result<(), Failure> {
        Ok(self.tiers.load(toml::from_str(&std::fs::read_to_string(&self.file)?)?)?)
    }
}

#[derive(Clone, Copy)]
struct Account {
    name: &'static str,
    tier: &'static str,
}

/// Stands in for a database, in which each account's key is its name and `-key`.
fn find_account(name: &str) -> Option<Account> {
    let accounts = [
        Account { name: "ada", tier: "free" },
        Account { name: "acme", tier: "pro" },
        Account { name: "globex", tier: "enterprise" },
        Account { name: "admin", tier: "enterprise" },
    ];
    accounts.into_iter().find(|account| account.name == name)
}

async fn authenticate(
    tiers: Tiers,
    attempt: Attempt,
) -> Result<Permit<&'static str, Account>, Denial<Response>> {
    let account = (attempt.credential())
        .and_then(|key| find_account(key.strip_suffix("-key")?))
        .ok_or_else(|| Denial::BadCredential(StatusCode::UNAUTHORIZED.into_response()))?;
    if attempt.path().starts_with("/admin/") && account.name != "admin" {
        return Err(Denial::InsufficientScope(StatusCode::FORBIDDEN.into_response()));
    }
    let terms = Terms::new().with_cost(if attempt.path() == "/export" { 10 } else { 1 });
    Ok(Permit::new(account.name, account).budget(tiers.get(account.tier)).terms(terms))
}

async fn status(State(app): State<App>, Extension(account): Extension<Account>) -> Json<Usage> {
    Json(app.tiers.get(account.tier).peek(account.name, Terms::new()).await)
}

#[derive(Deserialize)]
struct Login {
    user: String,
    password: String,
}

async fn log_in(
    State(app): State<App>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    Json(login): Json<Login>,
) -> Response {
    let user = login.user.trim().to_lowercase();
    let key = ClientAddress::peer().client(peer.ip()).with_key(&user);
    // Spending first keeps guesses that arrive together within the limit.
    let attempt = app.tiers.get("login").reserve(&key, Terms::new()).await;
    if let Some(refused) = refusal(attempt.decision(), Dialect::default()) {
        return refused.into_response();
    }
    if (&*user, &*login.password) != ("ada", "correct horse") {
        return StatusCode::UNAUTHORIZED.into_response();
    }
    attempt.settle(0).await;
    "ada-key\n".into_response()
}

async fn reset(State(app): State<App>, Path(name): Path<String>) -> StatusCode {
    let Some(account) = find_account(&name) else { return StatusCode::NOT_FOUND };
    match app.tiers.get(account.tier).reset(account.name, Terms::new()).await {
        true => StatusCode::NO_CONTENT,
        false => StatusCode::SERVICE_UNAVAILABLE,
    }
}

async fn reload(State(app): State<App>) -> Result<(), (StatusCode, String)> {
    app.load_plans().map_err(|error| (StatusCode::UNPROCESSABLE_ENTITY, error.to_string()))
}

async fn router(file: PathBuf, redis: Option<&str>) -> Result<Router, Failure> {
    let default = match redis {
        Some(url) => ratewindow_redis::connect(url, "paid-api", "60/min".parse()?).await?,
        None => Budget::new("60/min".parse()?)?,
    };
    let tiers = Tiers::new(default.clone(), ["free", "pro", "enterprise", "login"]);
    let app = App { file, tiers: tiers.clone() };
    app.load_plans().map_err(|error| format!("{}: {error}", app.file.display()))?;
    let policy = AccountPolicy::new(default)
        .exempt(|request| request.path() == "/status" || request.path().starts_with("/admin/"));
    Ok(Router::new()
        .route("/things", get(async || "anvil, rocket\n"))
        .route("/export", post(async || "every thing\n"))
        .route("/status", get(status))
        .route("/admin/reset/{account}", post(reset))
        .route("/admin/reload", post(reload))
        .layer(AccountLayer::new(policy, move |attempt| authenticate(tiers.clone(), attempt)))
        .route("/login", post(log_in))
        .with_state(app))
}

#[tokio::main]
async fn main() -> ExitCode {
    let Flags { plans, server } = Flags::parse();
    server.serve(router(plans, server.redis.as_deref())).await
}
