#[path = "../common/caller.rs"]
mod caller;

use axum::Router;
use serde_json::{Map, Value, json};
use tempfile::NamedTempFile;

use self::caller::{call, on_both_stores, summary, text};

const PLANS: &str = r#"
free = "3/h rolling, 5/month"
pro = "25/h rolling, 100/month"
enterprise = "1000/month"
login = "login: 2/15min rolling, login-address: 3/15min rolling per address"
"#;

async fn start(plans: &str, redis: Option<&str>) -> (Router, NamedTempFile) {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, plans).unwrap();
    (crate::router(file.path().into(), redis).await.unwrap(), file)
}

async fn send(app: &Router, account: &str, line: &str) -> String {
    summary(&call(app, 1, &format!("{account}-key"), line, "").await)
}

/// Each limit's size, and what is left of it.
async fn status(app: &Router, account: &str) -> Value {
    let response = call(app, 1, &format!("{account}-key"), "GET /status", "").await;
    let limits: Map<_, _> = serde_json::from_str(&text(response).await).unwrap();
    limits.iter().map(|(name, it)| (name, json!([it["limit"], it["available"]]))).collect()
}

#[tokio::test]
async fn tiers_costs_the_status_and_a_reset() {
    on_both_stores(async |redis| {
        let (app, _file) = start(PLANS, redis).await;
        for (account, line, expected) in [
            ("ada", "GET /things", "200 3 2"),
            ("ada", "POST /export", "429 5 0"),
            ("globex", "POST /export", "200 1000 990"),
            ("acme", "POST /export", "200 25 15"),
            ("acme", "POST /export", "200 25 5"),
            ("acme", "POST /export", "429 25 0"),
            ("acme", "GET /status", "200 - -"),
            ("acme", "POST /admin/reset/acme", "403 - -"),
            ("nobody", "GET /things", "401 - -"),
        ] {
            let got = send(&app, account, line).await;
            // Which of two limits that can never fit resets later depends on the date.
            assert_eq!(got.replace("429 3 0", "429 5 0"), expected, "{account} {line}");
        }
        let left = |hour, month| json!({ "hour": [25, hour], "month": [100, month] });
        assert_eq!(status(&app, "acme").await, left(5, 80));
        assert_eq!(send(&app, "admin", "POST /admin/reset/acme").await, "204 - -");
        assert_eq!(status(&app, "acme").await, left(25, 100));
        assert_eq!(send(&app, "ada", "GET /things").await, "200 3 1");
    })
    .await;
}

#[tokio::test]
async fn a_reload_keeps_the_counts_and_a_mistake_keeps_the_plans() {
    on_both_stores(async |redis| {
        let (app, file) = start(PLANS, redis).await;
        send(&app, "acme", "POST /export").await;
        let as_saved_on_windows = format!("\u{feff}{}", PLANS.replace('\n', "\r\n"));
        std::fs::write(&file, as_saved_on_windows.replace("100/month", "2,000 per Month")).unwrap();
        assert_eq!(send(&app, "admin", "POST /admin/reload").await, "200 - -");
        let expected = json!({ "hour": [25, 15], "month": [2000, 1990] });
        assert_eq!(status(&app, "acme").await, expected);

        std::fs::write(&file, PLANS.replace("100/month", "100/fortnight")).unwrap();
        let error = text(call(&app, 1, "admin-key", "POST /admin/reload", "").await).await;
        assert!(error.contains("line 3") && error.contains("\"fortnight\": expected"), "{error}");
        std::fs::write(&file, PLANS.replace("login =", "logn =")).unwrap();
        assert_eq!(send(&app, "admin", "POST /admin/reload").await, "422 - -");
        assert_eq!(status(&app, "acme").await, expected);
    })
    .await;
}

#[tokio::test]
async fn only_failed_logins_count_for_the_name_and_for_the_address() {
    on_both_stores(async |redis| {
        let (app, _file) = start(PLANS, redis).await;
        let right = "correct horse";
        let good = [(1, "ada", right, 200); 4];
        let by_address =
            [(1, "x", "", 401), (1, "y", "", 401), (1, "z", "", 401), (1, "ada", right, 429)];
        let by_name =
            [(2, "ada", "", 401), (3, " Ada", "", 401), (4, "ada", right, 429), (4, "x", "", 401)];
        for (host, user, password, expected) in [good, by_address, by_name].concat() {
            let body = json!({ "user": user, "password": password }).to_string();
            let response = call(&app, host, "", "POST /login", &body).await;
            assert_eq!(response.status(), expected, "{user} from {host}");
        }
    })
    .await;
}

#[tokio::test]
async fn the_file_that_comes_with_it_is_valid() {
    let (app, _file) = start(include_str!("plans.toml"), None).await;
    assert_eq!(status(&app, "globex").await["month"][1], 5_000_000);
}
