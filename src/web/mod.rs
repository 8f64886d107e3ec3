//! Shows and steers a live run over HTTP: the page, its API and what monitoring reads.
//!
//! One thread reads a tap and prepares each stream once, for all clients. Another serves them. No audio
//! thread ever waits for either.
//!
//! ```
//! let handle = unbabble::live::Handle::default();
//! let server = unbabble::web::serve(([127, 0, 0, 1], 0).into(), None, &handle)?;
//! assert!(server.url().starts_with("http://127.0.0.1:"));
//! # Ok::<(), unbabble::web::Error>(())
//! ```

mod api;
mod connections;
mod feed;
mod guard;
mod machine;
mod page;
mod replay;
mod spectra;
mod streams;
mod studio;
mod watch;

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::thread;

use axum::middleware;
use tokio::sync::oneshot;

use crate::demo::Stage;
use crate::live::Handle;
use connections::Listener;
use guard::Guard;
use studio::Studio;

/// Why the server cannot start.
#[derive(Debug, thiserror::Error)]
#[error("cannot listen on {address}: {cause}. Choose another address or port for --listen")]
pub struct Error {
    /// What was asked for.
    pub address: SocketAddr,
    /// What the system said.
    pub cause: io::Error,
}

/// A running server. Dropping it stops it.
#[must_use = "dropping it stops the server"]
pub struct Server {
    url: String,
    studio: Arc<Studio>,
    _stop: oneshot::Sender<()>,
}

impl Server {
    /// What to open in a browser. It holds the token, if one is needed.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Whether a page or another program is watching or steering.
    pub fn is_attended(&self) -> bool {
        self.studio.is_attended()
    }
}

/// Starts serving. Port 0 takes any free one. Beyond loopback, a token is made up if none is given.
pub fn serve(address: SocketAddr, token: Option<&str>, handle: &Handle) -> Result<Server, Error> {
    start(address, token, Studio::new(handle, None)).map_err(|cause| Error { address, cause })
}

/// Like [`serve`], with a simulated room that clients can see and change.
pub fn serve_demo(
    address: SocketAddr,
    token: Option<&str>,
    handle: &Handle,
    stage: &Stage,
) -> Result<Server, Error> {
    let studio = Studio::new(handle, Some(stage.clone()));
    start(address, token, studio).map_err(|cause| Error { address, cause })
}

fn start(address: SocketAddr, token: Option<&str>, studio: Studio) -> io::Result<Server> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .max_blocking_threads(1)
        .build()?;
    let (listener, address) = {
        let _inside = runtime.enter();
        Listener::bind(address)?
    };
    let guard = Arc::new(Guard::new(address, token)?);
    let url = guard.url();
    let studio = Arc::new(studio);
    let routes = watch::routes(&studio.handle)
        .merge(api::routes(&studio))
        .merge(page::routes())
        .layer(middleware::from_fn_with_state(guard, guard::admit));
    let (_stop, stopped) = oneshot::channel();
    thread::Builder::new().name("web".into()).spawn(move || {
        runtime.spawn(axum::serve(listener, routes).into_future());
        // Nothing is ever sent: it ends when the server is dropped.
        let _ = runtime.block_on(stopped);
    })?;
    let fed = Arc::downgrade(&studio);
    thread::Builder::new()
        .name("web-feed".into())
        .spawn(move || feed::run(&fed))?;
    Ok(Server { url, studio, _stop })
}
