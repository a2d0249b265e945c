//! hyper with no router and no boxed bodies.

use std::convert::Infallible;
use std::time::Duration;

use bytes::Bytes;
use futures_util::TryStreamExt;
use http_body_util::{BodyExt, Either, Full, StreamBody};
use hyper::body::{Body, Frame, Incoming};
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::service::service_fn;
use hyper::{Request, Response, StatusCode};
use servers::hyper_host::{self, BoxError};
use servers::{HELLO, Options, TEXT, filler};
use tokio::time::sleep;

fn main() -> Result<(), BoxError> {
    hyper_host::serve(&Options::from_env(), service_fn(answer))
}

async fn answer(
    request: Request<Incoming>,
) -> Result<Response<impl Body<Data = Bytes, Error = BoxError>>, BoxError> {
    let path = request.uri().path();
    let mut status = StatusCode::OK;
    let body = if path == "/plaintext" {
        whole(HELLO)
    } else if let Some(ms) = path.strip_prefix("/sleep/") {
        let pause = Duration::from_millis(ms.parse()?);
        // While the request lives, hyper cannot reuse its read buffer and takes a second.
        drop(request);
        sleep(pause).await;
        whole(HELLO)
    } else if let Some(len) = path.strip_prefix("/stream/") {
        Either::Right(StreamBody::new(
            filler(len.parse()?).map_ok(Frame::<Bytes>::data),
        ))
    } else if path == "/count" {
        whole(count(request.into_body()).await?.to_string())
    } else {
        status = StatusCode::NOT_FOUND;
        whole("")
    };
    let mut response = Response::new(body);
    *response.status_mut() = status;
    response
        .headers_mut()
        .insert(CONTENT_TYPE, const { HeaderValue::from_static(TEXT) });
    Ok(response)
}

fn whole<R: Body<Error = Infallible>>(text: impl Into<Bytes>) -> Either<Full<Bytes>, R> {
    Either::Left(Full::new(text.into()))
}

async fn count(mut body: Incoming) -> hyper::Result<usize> {
    let mut len = 0;
    while let Some(frame) = body.frame().await {
        len += frame?.data_ref().map_or(0, Bytes::len);
    }
    Ok(len)
}
