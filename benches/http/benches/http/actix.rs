//! Each policy through actix, in an app with one route.

use std::hint::black_box;

use actix_web::dev::{Service, ServiceResponse};
use actix_web::test::{TestRequest, init_service};
use actix_web::{App, HttpResponse, rt, web};
use ratewindow::policy::AddressPolicy;
use ratewindow_actix::{AccountMiddleware, LimitMiddleware};

use crate::harness::{at_once, per_call, print_overheads};
use crate::work::{self, BEARER, CLIENTS};

/// A test request takes longer to build than to serve, so they are built ahead, a few at a time.
const BATCH: u32 = 100;
const BATCHES: u32 = 400;

fn time<R, B, S>(status: u16, build: impl Fn(TestRequest) -> R, app: S) -> f64
where
    S: Service<R, Response = ServiceResponse<B>, Error = actix_web::Error>,
{
    let batch = |number: u32| {
        let request = |call| {
            let peer = work::peer(number * BATCH + call, CLIENTS);
            build(TestRequest::get().peer_addr(peer).insert_header(("authorization", BEARER)))
        };
        let mut requests: Vec<R> = (0..BATCH).map(request).collect();
        per_call(0, BATCH, |_| {
            let response = at_once(app.call(requests.pop().expect("one for each call")));
            assert_eq!(black_box(&response).as_ref().expect("a response").status(), status);
        })
    };
    let warm_up = CLIENTS / BATCH;
    (0..warm_up + BATCHES).map(batch).collect::<Vec<_>>()[warm_up as usize..].iter().sum::<f64>()
        / f64::from(BATCHES)
}

pub fn run() {
    let system = rt::System::new();
    macro_rules! app {
        ($status:expr $(, $middleware:expr)?) => {{
            let app = App::new().route("/", web::get().to(HttpResponse::Ok))$(.wrap($middleware))?;
            time($status, TestRequest::to_request, system.block_on(init_service(app)))
        }};
    }
    let account = |limit| AccountMiddleware::new(work::accounts(limit), work::authenticate);
    print_overheads(
        "actix, 10,000 clients",
        &[
            ("bare", &|| app!(200)),
            ("fixed window by address", &|| app!(200, LimitMiddleware::new(work::fixed(60)))),
            ("the same, refused", &|| app!(429, LimitMiddleware::new(work::fixed(0)))),
            ("address policy", &|| app!(200, LimitMiddleware::new(AddressPolicy::default()))),
            ("account policy", &|| app!(200, account(60))),
            ("the same, refused", &|| app!(429, account(0))),
        ],
    );
}
