use std::borrow::Cow;

use bytes::Bytes;
use http::{Response, StatusCode};
use http_body_util::{Either, Full};
use ratewindow::Decision;
use ratewindow::headers::Dialect;
use ratewindow::policy::Reply;
use ratewindow::policy::adapter::Report;

use crate::headers::{Headers, add_content_type};

/// The body of a layer's response: the service's own, or that of a refusal.
pub type ResponseBody<B> = Either<B, Full<Bytes>>;

/// Builds the 429 response for a check that a handler made itself. Returns `None` if the decision
/// allows the request.
///
/// The response has the same JSON body as the account policy's refusals. Outer policies do not
/// overwrite its headers.
///
/// ```
/// use axum::response::{IntoResponse, Response};
/// use ratewindow::{Limiter, headers::Dialect};
/// use ratewindow_tower::refusal;
///
/// fn log_in(attempts: &Limiter, user: &str) -> Response {
///     if let Some(refused) = refusal(attempts.check(user), Dialect::RateLimitUnixTime) {
///         return refused.into_response();
///     }
///     "welcome".into_response()
/// }
/// ```
pub fn refusal(decision: Decision, dialect: Dialect) -> Option<Response<Full<Bytes>>> {
    Reply::for_decision(decision, dialect).map(|reply| render(reply, |body| body))
}

#[inline]
pub(crate) fn reported<B>(
    response: Response<B>,
    report: Option<&Report>,
) -> Response<ResponseBody<B>> {
    let mut response = response.map(Either::Left);
    if let Some(report) = report {
        finish(report, response.status(), response.headers_mut());
    }
    response
}

fn finish(report: &Report, status: StatusCode, map: &mut http::HeaderMap) {
    report.finish(status.as_u16(), &mut Headers(map));
}

pub(crate) fn from_reply<B>(reply: Reply) -> Response<ResponseBody<B>> {
    render(reply, Either::Right)
}

#[inline]
fn render<B>(reply: Reply, wrap: impl FnOnce(Full<Bytes>) -> B) -> Response<B> {
    if let Some(fault) = reply.fault() {
        log::error!(target: "ratewindow", "{fault}");
    }
    let mut response = Response::new(());
    *response.status_mut() = StatusCode::from_u16(reply.status()).expect("a three-digit status");
    let map = response.headers_mut();
    add_content_type(map, reply.content_type());
    reply.write(&mut Headers(map));
    let body = match reply.into_body() {
        Cow::Borrowed(bytes) => Bytes::from(bytes),
        Cow::Owned(bytes) => Bytes::from(bytes),
    };
    response.map(|()| wrap(Full::new(body)))
}
