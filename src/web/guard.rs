//! Keeps the microphone private. Every request passes through here, WebSockets too.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::page;

/// What home networks put after a machine's name. Nobody can register these.
const LOCAL_DOMAINS: [&str; 5] = ["", ".local", ".lan", ".home.arpa", ".internal"];
const HEADERS: [(&str, &str); 5] = [
    (
        "content-security-policy",
        "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
    ("cross-origin-resource-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "same-origin"),
    ("cache-control", "no-store"),
];

type Refusal = (StatusCode, &'static str);
const FOREIGN_HOST: Refusal = (
    StatusCode::FORBIDDEN,
    "The Host is not this machine. Use the address that unbabble printed, or its IP address.\n",
);
const FOREIGN_ORIGIN: Refusal = (
    StatusCode::FORBIDDEN,
    "Other sites may not use this microphone.\n",
);
const NO_TOKEN: Refusal = (
    StatusCode::UNAUTHORIZED,
    "This needs the token. Send `Authorization: Bearer TOKEN`, or add ?token=TOKEN. unbabble says where it is when it starts.\n",
);

/// Whether a request may be told what `/status` holds.
#[derive(Clone)]
pub(super) struct Trusted(pub bool);

pub(super) struct Guard {
    address: SocketAddr,
    token: Option<String>,
    machine: String,
}

impl Guard {
    pub fn new(address: SocketAddr, token: Option<String>) -> Self {
        let name = hostname::get().unwrap_or("localhost".into());
        Self {
            address,
            token,
            machine: name.to_string_lossy().to_lowercase(),
        }
    }

    pub fn url(&self) -> String {
        let (ip, port) = (self.address.ip(), self.address.port());
        let host = match network_address() {
            _ if !ip.is_unspecified() => self.address.to_string(),
            Some(own) if ip.is_ipv4() => format!("{own}:{port}"),
            _ => format!("{}:{port}", self.machine),
        };
        match &self.token {
            Some(token) => format!("http://{host}/?token={token}"),
            None => format!("http://{host}/"),
        }
    }

    fn check(&self, request: &Request) -> Result<Trusted, Refusal> {
        let header = |name| Some(request.headers().get(name)?.to_str().unwrap_or("?"));
        let host = header("host").filter(|host| self.is_own(host));
        let host = host.ok_or(FOREIGN_HOST)?;
        let is_own_origin = |origin: &str| {
            (origin.split_once("://")).is_some_and(|(_, rest)| rest.eq_ignore_ascii_case(host))
        };
        // Media elements and links send no Origin. A link may lead to the page, and nowhere else.
        let path = request.uri().path();
        let is_embedded = matches!(header("sec-fetch-site"), Some("cross-site" | "same-site"))
            && (path, header("sec-fetch-dest")) != ("/", Some("document"));
        if is_embedded || !header("origin").is_none_or(is_own_origin) {
            return Err(FOREIGN_ORIGIN);
        }

        let in_query = (request.uri().query().unwrap_or("").split('&'))
            .filter_map(|pair| pair.strip_prefix("token="));
        let as_bearer = header("authorization")
            .and_then(|value| value.split_once(' '))
            .and_then(|(scheme, shown)| scheme.eq_ignore_ascii_case("bearer").then_some(shown));
        let mut shown = in_query.chain(as_bearer);
        let is_local = self.address.ip().is_loopback();
        match path {
            _ if (self.token.as_ref())
                .is_none_or(|token| shown.any(|shown| is_same(shown, token))) =>
            {
                Ok(Trusted(true))
            }
            "/health" | "/status" | "/metrics" if is_local => Ok(Trusted(true)),
            // The page's files hold no secret, and the page asks for the token.
            _ if path == "/health" || page::has(path) => Ok(Trusted(false)),
            _ => Err(NO_TOKEN),
        }
    }

    /// Another site can point a name of its own at this machine, but not an IP address or a local name.
    /// The port is free, for tunnels change it.
    fn is_own(&self, host: &str) -> bool {
        let Ok(authority) = host.parse::<Authority>() else {
            return false;
        };
        let (name, is_public) = (
            authority.host().to_lowercase(),
            !self.address.ip().is_loopback(),
        );
        if let Ok(ip) = name.trim_matches(['[', ']']).parse::<IpAddr>() {
            return is_public || ip.is_loopback();
        }
        let domain = name.strip_prefix(&self.machine);
        name == "localhost" || is_public && domain.is_some_and(|end| LOCAL_DOMAINS.contains(&end))
    }
}

pub(super) async fn admit(
    State(guard): State<Arc<Guard>>,
    mut request: Request,
    next: Next,
) -> Response {
    let mut response = match guard.check(&request) {
        Ok(trusted) => {
            request.extensions_mut().insert(trusted);
            next.run(request).await
        }
        Err(NO_TOKEN) => ([("www-authenticate", "Bearer")], NO_TOKEN).into_response(),
        Err(refusal) => refusal.into_response(),
    };
    for (name, value) in HEADERS {
        (response.headers_mut()).insert(name, HeaderValue::from_static(value));
    }
    response
}

/// The address of this machine's first network that is up. Phones often cannot look its name up.
fn network_address() -> Option<IpAddr> {
    let networks = if_addrs::get_if_addrs().ok()?.into_iter();
    let usable =
        networks.filter(|net| net.is_oper_up() && !net.is_loopback() && !net.is_link_local());
    usable.map(|net| net.ip()).find(IpAddr::is_ipv4)
}

/// Takes as long wherever the two differ.
fn is_same(shown: &str, token: &str) -> bool {
    let differences = shown.bytes().zip(token.bytes()).map(|(a, b)| a ^ b);
    shown.len() == token.len() && differences.fold(0, |all, bits| all | bits) == 0
}

/// 128 bits, in hex.
pub(crate) fn random_token() -> io::Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|error| io::Error::other(error.to_string()))?;
    Ok(format!("{:032x}", u128::from_le_bytes(bytes)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn status(guard: &Guard, path: &str, headers: &[(&str, &str)]) -> u16 {
        let request = headers
            .iter()
            .fold(Request::builder().uri(path), |request, &(name, value)| {
                request.header(name, value)
            });
        let checked = guard.check(&request.body(Default::default()).unwrap());
        checked.map_or_else(|(code, _)| code.as_u16(), |_| 200)
    }

    #[test]
    fn loopback_refuses_other_sites() {
        let guard = Guard::new("127.0.0.1:80".parse().unwrap(), None);
        assert_eq!(guard.url(), "http://127.0.0.1:80/");
        for host in ["127.0.0.1", "LocalHost:9000", "[::1]:80"] {
            let origin = format!("http://{host}");
            let headers = [("host", host), ("origin", &origin)];
            assert_eq!(status(&guard, "/status", &headers), 200);
        }
        for host in ["other.example", "localhost.other.example", "192.0.2.1", ""] {
            assert_eq!(status(&guard, "/health", &[("host", host)]), 403);
        }
        assert_eq!(status(&guard, "/", &[]), 403);
        let own = ("host", "localhost");
        for origin in ["http://other.example", "http://localhost:81", "null"] {
            assert_eq!(status(&guard, "/", &[own, ("origin", origin)]), 403);
        }
        let from = |dest| {
            [
                own,
                ("sec-fetch-site", "cross-site"),
                ("sec-fetch-dest", dest),
            ]
        };
        assert_eq!(status(&guard, "/", &from("document")), 200);
        assert_eq!(status(&guard, "/", &from("iframe")), 403);
        assert_eq!(status(&guard, "/status", &from("document")), 403);
    }

    #[test]
    fn other_addresses_need_the_token_for_all_but_health_and_the_page() {
        let token = random_token().unwrap();
        assert_ne!(token, random_token().unwrap());
        let guard = Guard::new("0.0.0.0:80".parse().unwrap(), Some(token.clone()));
        assert!(guard.url().ends_with(&format!("/?token={token}")));

        let (name, url) = (format!("{}.local", guard.machine), guard.url());
        for host in ["192.0.2.1", &name, url.split('/').nth(2).unwrap()] {
            let health = Request::builder().uri("/health").header("host", host);
            let checked = guard.check(&health.body(Default::default()).unwrap());
            assert!(matches!(checked, Ok(Trusted(false))));
            let host = ("host", host);
            assert_eq!(status(&guard, "/", &[host]), 200);
            let longer = format!("/status?token={token}0");
            for path in ["/metrics", "/status", "/status?token=", &longer] {
                assert_eq!(status(&guard, path, &[host]), 401);
            }
            let path = format!("/status?a=b&token={token}");
            assert_eq!(status(&guard, &path, &[host]), 200);
            let bearer = ("authorization", &*format!("Bearer {token}"));
            assert_eq!(status(&guard, "/status", &[host, bearer]), 200);
            let foreign = ("origin", "http://other.example");
            assert_eq!(status(&guard, "/status", &[host, bearer, foreign]), 403);
            assert_eq!(
                status(&guard, "/", &[("host", "other.example"), bearer]),
                403
            );
        }
    }
}
