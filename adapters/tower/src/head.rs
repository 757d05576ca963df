use std::any::Any;
use std::borrow::Cow;
use std::fmt;
use std::net::{IpAddr, SocketAddr};
use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use http::{HeaderValue, Request, Uri};
use ratewindow::policy::Head;

use crate::path::RoutedPath;

/// The view of a request that a policy reads. Applications use it only through
/// [`Attempt`](crate::Attempt).
#[derive(Clone)]
pub struct RequestHead<R = Arc<Request<()>>> {
    pub(crate) request: R,
    /// The routed path, if the request does not hold it in one piece.
    built_path: OnceLock<RoutedPath<'static>>,
}

impl<R> RequestHead<R> {
    #[inline]
    pub(crate) fn of(request: R) -> Self {
        Self { request, built_path: OnceLock::new() }
    }
}

/// The routed path, and whether it is ambiguous.
#[inline]
fn routed<R: Deref<Target: Parts>>(head: &RequestHead<R>) -> (&str, bool) {
    let built = match head.built_path.get() {
        Some(built) => built,
        None => match RoutedPath::of(head.request.uri(), head.request.extensions(), head.route()) {
            RoutedPath { text: Cow::Borrowed(text), is_ambiguous } => return (text, is_ambiguous),
            RoutedPath { text: Cow::Owned(text), is_ambiguous } => {
                head.built_path.get_or_init(|| RoutedPath { text: text.into(), is_ambiguous })
            }
        },
    };
    (&built.text, built.is_ambiguous)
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
        routed(self).0
    }

    fn is_path_ambiguous(&self) -> bool {
        routed(self).1
    }

    fn route(&self) -> Option<&str> {
        #[cfg(feature = "axum")]
        if let Some(matched) = self.request.extensions().get::<axum::extract::MatchedPath>() {
            return Some(matched.as_str());
        }
        None
    }

    fn query(&self) -> Option<&str> {
        self.request.uri().query()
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
