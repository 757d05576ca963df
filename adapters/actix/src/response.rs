use actix_web::body::{BoxBody, EitherBody};
use actix_web::dev::{ServiceRequest, ServiceResponse};
use actix_web::http::StatusCode;
use actix_web::{Error, HttpResponse};
use ratewindow::Decision;
use ratewindow::headers::Dialect;
use ratewindow::policy::Reply;
use ratewindow::policy::adapter::Report;

use crate::headers::{Headers, add_content_type};

pub(crate) type Outcome<B> = Result<ServiceResponse<EitherBody<B>>, Error>;

/// Builds the 429 response for a check that a handler made itself. Returns `None` if the decision
/// allows the request.
///
/// The response has the same JSON body as the account policy's refusals. Outer policies do not
/// overwrite its headers.
///
/// ```
/// use actix_web::HttpResponse;
/// use ratewindow::{Limiter, headers::Dialect};
/// use ratewindow_actix::refusal;
///
/// fn log_in(attempts: &Limiter, user: &str) -> HttpResponse {
///     if let Some(refused) = refusal(attempts.check(user), Dialect::RateLimitUnixTime) {
///         return refused;
///     }
///     HttpResponse::Ok().body("welcome")
/// }
/// ```
pub fn refusal(decision: Decision, dialect: Dialect) -> Option<HttpResponse> {
    Reply::for_decision(decision, dialect).map(render)
}

#[inline(always)]
pub(crate) fn reported<B>(
    outcome: Result<ServiceResponse<B>, Error>,
    report: Option<&Report>,
) -> Outcome<B> {
    let mut outcome = outcome.map(ServiceResponse::map_into_left_body);
    match (&mut outcome, report) {
        (Ok(response), Some(report)) => finish(report, response.response_mut()),
        (Err(error), Some(report)) => finish_later(report.clone(), error),
        (_, None) => {}
    }
    outcome
}

/// An error from middleware further in becomes a response only after all middleware.
#[cold]
fn finish_later(report: Report, error: &mut Error) {
    error.add_response_mapper(move |mut response| {
        finish(&report, &mut response);
        response
    });
}

#[inline]
fn finish<B>(report: &Report, response: &mut HttpResponse<B>) {
    report.finish(response.status().as_u16(), &mut Headers(response.headers_mut()));
}

pub(crate) fn from_reply<B>(reply: Reply, request: ServiceRequest) -> Outcome<B> {
    answered(render(reply), request)
}

#[inline]
fn render(reply: Reply) -> HttpResponse {
    if let Some(fault) = reply.fault() {
        log::error!(target: "ratewindow", "{fault}");
    }
    let status = StatusCode::from_u16(reply.status()).expect("a three-digit status");
    let mut response = HttpResponse::new(status);
    let map = response.headers_mut();
    add_content_type(map, reply.content_type());
    reply.write(&mut Headers(map));
    response.set_body(BoxBody::new(reply.into_body()))
}

pub(crate) fn answered<B>(response: HttpResponse, request: ServiceRequest) -> Outcome<B> {
    Ok(request.into_response(response).map_into_right_body())
}
