//! The API's own errors, in the shape of the policy's 429.

use axum::Json;
use axum::http::StatusCode;
use axum::http::header::WWW_AUTHENTICATE;
use axum::response::{IntoResponse, Response};
use serde_json::json;

pub fn new(status: StatusCode, code: &str, error: &str) -> Response {
    let body = json!({ "status": status.as_u16(), "code": code, "error": error });
    (status, Json(body)).into_response()
}

pub fn unauthorized() -> Response {
    let problem = new(StatusCode::UNAUTHORIZED, "unauthorized", "Send a valid bearer key.");
    ([(WWW_AUTHENTICATE, "Bearer")], problem).into_response()
}

pub fn not_found(error: &str) -> Response {
    new(StatusCode::NOT_FOUND, "not_found", error)
}
