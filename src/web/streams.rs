//! One-way WebSocket streams. Clients share one bounded queue, and one that falls behind skips ahead.

use std::time::Duration;

use axum::extract::ws::{Message, Utf8Bytes, WebSocket, WebSocketUpgrade};
use axum::response::Response;
use serde_json::json;
use tokio::sync::broadcast::{self, error::RecvError};

/// About a second's worth.
const QUEUED_MESSAGES: usize = 32;
/// Keeps a connection open while there is no audio.
const PING_EVERY: Duration = Duration::from_secs(5);
/// Clients have nothing to say.
const INCOMING_BYTES: usize = 1024;

/// A message, and the announcement that must have come before it.
type Packet = (Option<Utf8Bytes>, Message);

pub(super) struct Stream(broadcast::Sender<Packet>);

impl Default for Stream {
    fn default() -> Self {
        Self(broadcast::Sender::new(QUEUED_MESSAGES))
    }
}

impl Stream {
    pub fn has_clients(&self) -> bool {
        self.0.receiver_count() > 0
    }

    pub fn send_text(&self, text: String) {
        // It fails only if nobody listens.
        let _ = self.0.send((None, Message::text(text)));
    }

    /// Each client gets `format` before its first bytes, and again when that changes.
    pub fn send_bytes(&self, format: &Utf8Bytes, bytes: Vec<u8>) {
        if !bytes.is_empty() {
            let _ = self.0.send((Some(format.clone()), Message::binary(bytes)));
        }
    }

    pub fn accept(&self, upgrade: WebSocketUpgrade) -> Response {
        let packets = self.0.subscribe();
        upgrade
            .read_buffer_size(INCOMING_BYTES)
            .max_frame_size(INCOMING_BYTES)
            .max_message_size(INCOMING_BYTES)
            .on_upgrade(async |socket| drop(forward(packets, socket).await))
    }
}

async fn forward(
    mut packets: broadcast::Receiver<Packet>,
    mut socket: WebSocket,
) -> Result<(), axum::Error> {
    let mut announced = None;
    loop {
        let packet = tokio::select! {
            packet = packets.recv() => packet,
            () = tokio::time::sleep(PING_EVERY) => Ok((None, Message::Ping(Default::default()))),
            incoming = socket.recv() => match incoming.transpose()? {
                Some(_) => continue,
                None => return Ok(()),
            },
        };
        match packet {
            Ok((format, message)) => {
                if let Some(format) = format.filter(|format| Some(format) != announced.as_ref()) {
                    socket.send(Message::Text(format.clone())).await?;
                    announced = Some(format);
                }
                socket.send(message).await?;
            }
            Err(RecvError::Lagged(_)) => {
                packets = packets.resubscribe();
                let gap = json!({ "type": "gap" }).to_string();
                socket.send(Message::text(gap)).await?;
            }
            Err(RecvError::Closed) => return Ok(()),
        }
    }
}
