use core::any::Any;
use core::net::IpAddr;

/// A view of a request without its body. Each framework's adapter implements it for the policies.
pub trait Head {
    /// The method, such as `"GET"`.
    fn method(&self) -> &str;

    /// The whole path as the router matches it, without the query.
    ///
    /// The path includes any nesting prefix, and any rewrite by middleware that ran before the
    /// policy. On actix it is percent-decoded.
    fn path(&self) -> &str;

    /// Whether the router may match something other than [`path`](Self::path).
    ///
    /// `exempt` and `skip` never apply to such a request. It gets a 400 if your authentication
    /// function reads its path and permits it.
    fn is_path_ambiguous(&self) -> bool {
        false
    }

    /// The pattern of the matched route, such as `"/api/v1/things/{id}"`.
    ///
    /// It is `None` if no route matches, or if the policy runs ahead of the router. On actix it is
    /// the first pattern that matches the path, whatever that route's method and guards.
    fn route(&self) -> Option<&str>;

    /// The query, without its `?`.
    fn query(&self) -> Option<&str>;

    /// The first value of the header `name`, which is matched case-insensitively.
    fn header(&self, name: &str) -> Option<&[u8]>;

    /// One value of a header that may be repeated. An `index` of 0 is the last line with that name,
    /// 1 is the line before it, and so on.
    fn header_from_last(&self, name: &str, index: usize) -> Option<&[u8]>;

    /// The IP address of the socket's peer.
    fn peer(&self) -> Option<IpAddr>;

    /// Describes the set-up call that makes [`peer`](Self::peer) available. The error for a missing
    /// address quotes this text.
    fn peer_setup(&self) -> &'static str;

    /// The framework's own request data, which [`native`](trait.Head.html#method.native) downcasts.
    fn as_any(&self) -> &dyn Any;
}

impl dyn Head + '_ {
    /// The framework's own data: `http::Extensions` on tower, and `HttpRequest` on actix.
    ///
    /// It is `None` for any other `T`.
    pub fn native<T: Any>(&self) -> Option<&T> {
        self.as_any().downcast_ref()
    }
}
