use actix_web::body::EitherBody;
use actix_web::dev::{ServiceRequest, ServiceResponse};
use actix_web::http::StatusCode;
use actix_web::http::header::{CONTENT_TYPE, HeaderName, HeaderValue};
use actix_web::{Error, HttpResponse};
use ratewindow::policy::adapter::{Reply, Report};

use crate::headers;

pub(crate) type Outcome<B> = Result<ServiceResponse<EitherBody<B>>, Error>;

/// Marks a policy's own response, so that middleware further out keeps its headers.
struct PolicyReply;

#[inline]
pub(crate) fn reported<B>(
    mut outcome: Result<ServiceResponse<B>, Error>,
    report: Option<Report>,
) -> Outcome<B> {
    match (&mut outcome, report) {
        (Ok(response), Some(report)) => add(&report, response.response_mut()),
        // An error from middleware further in becomes a response only after all middleware.
        (Err(error), Some(report)) => error.add_response_mapper(move |mut response| {
            add(&report, &mut response);
            response
        }),
        (_, None) => {}
    }
    outcome.map(ServiceResponse::map_into_left_body)
}

#[inline]
fn add<B>(report: &Report, response: &mut HttpResponse<B>) {
    let keeps_its_own = response.extensions().contains::<PolicyReply>();
    let map = response.headers_mut();
    report.render(
        #[inline(always)]
        |field, value| {
            if !(keeps_its_own && map.contains_key(field.name())) {
                map.insert(headers::name(field), headers::value(value));
            }
        },
    );
}

pub(crate) fn from_reply<B>(reply: Reply, request: ServiceRequest) -> Outcome<B> {
    if let Some(fault) = reply.fault() {
        log::error!(target: "ratewindow", "{fault}");
    }
    let status = StatusCode::from_u16(reply.status()).expect("a three-digit status");
    let mut response = HttpResponse::new(status);
    response.extensions_mut().insert(PolicyReply);
    let map = response.headers_mut();
    map.insert(CONTENT_TYPE, HeaderValue::from_static(reply.content_type()));
    reply.render(|field, value| drop(map.insert(headers::name(field), headers::value(value))));
    reply.render_grpc(|name, value| {
        map.insert(HeaderName::from_static(name), headers::text(value.as_bytes()));
    });
    answered(response.set_body(reply.into_body()).map_into_boxed_body(), request)
}

pub(crate) fn answered<B>(response: HttpResponse, request: ServiceRequest) -> Outcome<B> {
    Ok(request.into_response(response).map_into_right_body())
}
