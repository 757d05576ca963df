use std::borrow::Cow;

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderValue, Response, StatusCode};
use http_body_util::{Either, Full};
use ratewindow::policy::adapter::{Reply, Report};

use crate::headers;

/// The body of a layer's response: the service's own, or that of a refusal.
pub type ResponseBody<B> = Either<B, Full<Bytes>>;

/// Marks a policy's own response, so that a layer further out keeps its headers.
#[derive(Clone, Copy)]
struct PolicyReply;

#[inline]
pub(crate) fn reported<B>(
    response: Response<B>,
    report: Option<&Report>,
) -> Response<ResponseBody<B>> {
    let mut response = response.map(Either::Left);
    if let Some(report) = report {
        let keeps_its_own = response.extensions().get::<PolicyReply>().is_some();
        add(report, response.headers_mut(), keeps_its_own);
    }
    response
}

fn add(report: &Report, map: &mut HeaderMap, keeps_its_own: bool) {
    report.render(
        #[inline(always)]
        |field, value| {
            if !(keeps_its_own && map.contains_key(field.name())) {
                map.insert(headers::name(field), headers::value(value));
            }
        },
    );
}

pub(crate) fn from_reply<B>(reply: Reply) -> Response<ResponseBody<B>> {
    if let Some(fault) = reply.fault() {
        log::error!(target: "ratewindow", "{fault}");
    }
    let mut response = Response::new(());
    *response.status_mut() = StatusCode::from_u16(reply.status()).expect("a three-digit status");
    response.extensions_mut().insert(PolicyReply);
    let map = response.headers_mut();
    map.insert(CONTENT_TYPE, HeaderValue::from_static(reply.content_type()));
    reply.render(|field, value| drop(map.insert(headers::name(field), headers::value(value))));
    reply.render_grpc(|name, value| drop(map.insert(name, headers::text(value.as_bytes()))));
    let body = match reply.into_body() {
        Cow::Borrowed(text) => Bytes::from(text),
        Cow::Owned(text) => Bytes::from(text),
    };
    response.map(|()| Either::Right(Full::new(body)))
}
