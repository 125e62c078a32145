//! Who is looking at a page.

use std::sync::Arc;

use axum::{
    extract::{ConnectInfo, FromRequestParts, Request, State, connect_info::Connected},
    http::{
        HeaderMap, StatusCode,
        header::{AUTHORIZATION, WWW_AUTHENTICATE},
        request::Parts,
    },
    middleware::Next,
    response::{IntoResponse, Response},
    serve::IncomingStream,
};
use base64::{Engine as _, engine::general_purpose::STANDARD};

use super::Site;
use crate::{
    access::{Denied, Guarded, Permit, Right, credentials},
    net::{Listener, Peer},
};

/// A caller who may read. Take it as a handler's argument.
///
/// `permit.namespaces()` says what it may see, and `engine` gives nothing else: use
/// `engine.list(&permit, …)` for listings and `engine.reach(&permit, &key)` for one lock.
#[derive(Clone)]
pub(super) struct Viewer {
    pub(super) permit: Permit,
    pub(super) engine: Guarded,
}

impl<S: Sync> FromRequestParts<S> for Viewer {
    type Rejection = Denied;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Denied> {
        parts.extensions.get().cloned().ok_or(Denied::NoToken)
    }
}

#[derive(Clone)]
pub(super) struct Visitor(Arc<Peer>);

impl Connected<IncomingStream<'_, Listener>> for Visitor {
    fn connect_info(stream: IncomingStream<'_, Listener>) -> Self {
        Self(stream.io().peer().clone())
    }
}

/// Stands before every route but the health checks.
pub(super) async fn admit(
    State(site): State<Site>,
    ConnectInfo(Visitor(peer)): ConnectInfo<Visitor>,
    mut request: Request,
    next: Next,
) -> Result<Response, Denied> {
    if peer.is_surplus {
        return Ok((StatusCode::SERVICE_UNAVAILABLE, "too many connections\n").into_response());
    }
    if site.security.needs_certificate && !peer.has_certificate {
        return Ok((StatusCode::FORBIDDEN, "this needs a client certificate\n").into_response());
    }
    let secret = secret(request.headers());
    let token = site.security.access().map(|access| access.identify(secret.as_deref()));
    let permit = Permit::new(token.transpose()?, Right::Read)?;
    request.extensions_mut().insert(Viewer { permit, engine: site.engine });
    Ok(next.run(request).await)
}

/// A bearer token, or the password of Basic, which is what a browser can ask for.
fn secret(headers: &HeaderMap) -> Option<Vec<u8>> {
    let header = headers.get(AUTHORIZATION)?.as_bytes();
    credentials(header, "Bearer").map(<[u8]>::to_vec).or_else(|| {
        let pair = STANDARD.decode(credentials(header, "Basic")?).ok()?;
        pair.splitn(2, |&byte| byte == b':').nth(1).map(<[u8]>::to_vec)
    })
}

impl IntoResponse for Denied {
    fn into_response(self) -> Response {
        let text = match self {
            Self::NoToken => "give a viewer's token, as a bearer token or as the password\n".into(),
            _ => format!("{self}\n"),
        };
        match self {
            Self::NoToken | Self::UnknownToken => {
                let challenge = [(WWW_AUTHENTICATE, r#"Basic realm="Soloist", charset="UTF-8""#)];
                (StatusCode::UNAUTHORIZED, challenge, text).into_response()
            }
            Self::Role { .. } | Self::Namespace { .. } => {
                (StatusCode::FORBIDDEN, text).into_response()
            }
        }
    }
}
