use std::any::Any;
use std::fmt;
use std::net::{IpAddr, SocketAddr};
use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use http::{HeaderValue, Request, Uri};
use ratewindow::policy::Head;

/// A request as a policy sees it. You meet it only inside [`Attempt`](crate::Attempt).
#[derive(Clone)]
pub struct RequestHead<R = Arc<Request<()>>> {
    pub(crate) request: R,
    /// The path as it is routed, if it was sent with repeated slashes.
    routed_path: OnceLock<Box<str>>,
}

impl<R> RequestHead<R> {
    #[inline]
    pub(crate) fn of(request: R) -> Self {
        Self { request, routed_path: OnceLock::new() }
    }
}

/// axum routes `/api//admin` as `/api/admin` if `/api` is a nested service, so a scope check must
/// see it that way too. Only the `matched` end of the path is sure to be routed as it stands.
fn without_repeated_slashes(whole: &str, matched: &str) -> Box<str> {
    let matched_from = whole.len().saturating_sub(matched.len());
    let is_repeat = |at: usize| at <= matched_from && whole[..at].ends_with('/');
    whole.char_indices().filter(|&(at, c)| c != '/' || !is_repeat(at)).map(|(_, c)| c).collect()
}

/// axum strips a nested router's prefix from the request's own URI.
fn whole_uri(request: &(impl Parts + ?Sized)) -> &Uri {
    #[cfg(feature = "axum")]
    if let Some(axum::extract::OriginalUri(uri)) = request.extensions().get() {
        return uri;
    }
    request.uri()
}

/// An `http::Request` with any body. Naming the body's type would make it outlive the head.
trait Parts {
    fn method(&self) -> &http::Method;
    fn uri(&self) -> &Uri;
    fn headers(&self) -> &http::HeaderMap;
    fn extensions(&self) -> &http::Extensions;
}

impl<B> Parts for Request<B> {
    fn method(&self) -> &http::Method {
        self.method()
    }

    fn uri(&self) -> &Uri {
        self.uri()
    }

    fn headers(&self) -> &http::HeaderMap {
        self.headers()
    }

    fn extensions(&self) -> &http::Extensions {
        self.extensions()
    }
}

impl<R: Deref<Target: Parts>> Head for RequestHead<R> {
    fn method(&self) -> &str {
        self.request.method().as_str()
    }

    fn path(&self) -> &str {
        let whole = whole_uri(&*self.request).path();
        if !whole.contains("//") {
            return whole;
        }
        let matched = self.route().map_or("", |_| self.request.uri().path());
        self.routed_path.get_or_init(|| without_repeated_slashes(whole, matched))
    }

    fn route(&self) -> Option<&str> {
        #[cfg(feature = "axum")]
        if let Some(matched) = self.request.extensions().get::<axum::extract::MatchedPath>() {
            return Some(matched.as_str());
        }
        None
    }

    fn query(&self) -> Option<&str> {
        whole_uri(&*self.request).query()
    }

    fn header(&self, name: &str) -> Option<&[u8]> {
        self.request.headers().get(name).map(HeaderValue::as_bytes)
    }

    fn header_from_last(&self, name: &str, index: usize) -> Option<&[u8]> {
        self.request.headers().get_all(name).iter().nth_back(index).map(HeaderValue::as_bytes)
    }

    #[inline(always)]
    fn peer(&self) -> Option<IpAddr> {
        let extensions = self.request.extensions();
        #[cfg(feature = "axum")]
        if let Some(axum::extract::ConnectInfo::<SocketAddr>(peer)) = extensions.get() {
            return Some(peer.ip());
        }
        #[cfg(feature = "tonic")]
        if let Some(connection) = extensions.get::<tonic::transport::server::TcpConnectInfo>() {
            return connection.remote_addr().map(|peer| peer.ip());
        }
        #[cfg(feature = "axum")]
        if let Some(axum::extract::connect_info::MockConnectInfo::<SocketAddr>(peer)) =
            extensions.get()
        {
            return Some(peer.ip());
        }
        extensions.get().map(SocketAddr::ip)
    }

    fn peer_setup(&self) -> &'static str {
        "on axum, serve `app.into_make_service_with_connect_info::<SocketAddr>()` and keep \
         ratewindow-tower's `axum` feature; on tonic, enable its `tonic` feature; on hyper, insert \
         the peer's `SocketAddr` into the request's extensions; on a Unix socket, use \
         `ClientAddress::from_fn`"
    }

    fn as_any(&self) -> &dyn Any {
        self.request.extensions()
    }
}

impl<R> fmt::Debug for RequestHead<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RequestHead").finish_non_exhaustive()
    }
}
