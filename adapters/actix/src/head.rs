use std::any::Any;
use std::cell::OnceCell;
use std::fmt;
use std::net::IpAddr;

use actix_web::HttpRequest;
use actix_web::dev::ServiceRequest;
use actix_web::http::header::HeaderValue;
use ratewindow::policy::Head;

/// The view of a request that a policy reads. Applications use it only through
/// [`Attempt`](crate::Attempt).
///
/// actix cannot route a request while one of these is alive, so do not keep it past authentication.
#[derive(Clone)]
pub struct RequestHead {
    request: HttpRequest,
    route: OnceCell<Option<String>>,
}

impl RequestHead {
    #[inline]
    pub(crate) fn of(request: &ServiceRequest) -> Self {
        Self { request: request.request().clone(), route: OnceCell::new() }
    }
}

impl Head for RequestHead {
    fn method(&self) -> &str {
        self.request.method().as_str()
    }

    /// actix routes `/%61dmin` as `/admin`, so a scope check must see it that way too.
    fn path(&self) -> &str {
        self.request.match_info().as_str()
    }

    /// Middleware that gives the router a path of its own may have left out the scope's prefix.
    #[inline]
    fn is_path_ambiguous(&self) -> bool {
        let routed = self.request.match_info().get_ref().uri();
        routed.path() != self.request.path() && self.route().is_none()
    }

    fn route(&self) -> Option<&str> {
        self.route.get_or_init(|| self.request.resource_map().match_pattern(self.path())).as_deref()
    }

    fn query(&self) -> Option<&str> {
        self.request.uri().query()
    }

    fn header(&self, name: &str) -> Option<&[u8]> {
        self.request.headers().get(name).map(HeaderValue::as_bytes)
    }

    fn header_from_last(&self, name: &str, index: usize) -> Option<&[u8]> {
        self.request.headers().get_all(name).nth_back(index).map(HeaderValue::as_bytes)
    }

    #[inline]
    fn peer(&self) -> Option<IpAddr> {
        self.request.peer_addr().map(|peer| peer.ip())
    }

    fn peer_setup(&self) -> &'static str {
        "on a Unix socket, use `ClientAddress::from_fn`; in a test, call `TestRequest::peer_addr`"
    }

    fn as_any(&self) -> &dyn Any {
        &self.request
    }
}

impl fmt::Debug for RequestHead {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RequestHead").finish_non_exhaustive()
    }
}
