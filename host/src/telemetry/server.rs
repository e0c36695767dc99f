//! The small HTTP servers for metrics and probes.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use bytes::Bytes;
use http::{Response, StatusCode, header};
use http_body_util::Full;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;

const MAX_CONNECTIONS: usize = 64;

/// Answers a path, or gives `None` for 404. It may block.
pub type Routes = Arc<dyn Fn(&str) -> Option<(StatusCode, String)> + Send + Sync>;

/// Serves `routes` until the process ends. `address` is `HOST:PORT`, `:PORT`, or `0` for not at all.
pub async fn serve(what: &str, flag: &str, address: &str, routes: Routes) -> anyhow::Result<()> {
    if matches!(address, "0" | "") {
        return Ok(());
    }
    let candidates = match address.strip_prefix(':') {
        Some(port) => vec![format!("[::]:{port}"), format!("0.0.0.0:{port}")],
        None => vec![address.to_owned()],
    };
    let mut listener = TcpListener::bind(&candidates[0]).await;
    if let (Err(_), Some(ipv4)) = (&listener, candidates.get(1)) {
        listener = TcpListener::bind(ipv4).await;
    }
    let listener = listener.with_context(|| {
        format!("cannot serve {what} on {address}. Give {flag} another address, or 0 to turn it off")
    })?;
    tracing::info!(address = %listener.local_addr()?, "serving {what}");
    tokio::spawn(accept(listener, routes));
    Ok(())
}

async fn accept(listener: TcpListener, routes: Routes) {
    let room = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    while let Ok(permit) = room.clone().acquire_owned().await {
        let Ok((socket, _)) = listener.accept().await else {
            // Out of file descriptors, most likely.
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        let routes = routes.clone();
        let service =
            hyper::service::service_fn(move |request| answer(routes.clone(), request.uri().path().to_owned()));
        tokio::spawn(async move {
            let mut server = hyper::server::conn::http1::Builder::new();
            let server = server.keep_alive(false).timer(TokioTimer::new()).header_read_timeout(Duration::from_secs(5));
            let _ =
                tokio::time::timeout(Duration::from_secs(60), server.serve_connection(TokioIo::new(socket), service))
                    .await;
            drop(permit);
        });
    }
}

async fn answer(routes: Routes, path: String) -> Result<Response<Full<Bytes>>, Infallible> {
    let routed = tokio::task::spawn_blocking(move || routes(&path)).await.ok().flatten();
    let (status, body) = routed.unwrap_or((StatusCode::NOT_FOUND, "not found\n".into()));
    let mut response = Response::new(Full::from(body));
    *response.status_mut() = status;
    response
        .headers_mut()
        .insert(header::CONTENT_TYPE, header::HeaderValue::from_static("text/plain; version=0.0.4; charset=utf-8"));
    Ok(response)
}
