//! Reads packet captures, and explains them under a dialect.
//!
//! `file` yields packets, `traffic` sorts them into connections, `tcp` puts each in order, and
//! `explain` turns its bytes into findings, with `replay` to say what a server would have sent.
//! Nothing is kept of a packet once it is explained.

pub mod explain;
mod file;
pub mod finding;
pub mod hexdump;
mod length_field;
mod packet;
pub mod replay;
pub mod tcp;
mod traffic;

use self::explain::Decoder;
pub use self::file::{CaptureFile, OpenError, Position};
use self::finding::Finding;
use self::traffic::Traffic;
pub use self::traffic::{Filter, Overview};

/// Decodes a capture and passes each finding to `visit`, until that returns false.
pub fn scan<E>(
    file: CaptureFile,
    decoder: &Decoder,
    filter: &Filter,
    mut visit: impl FnMut(Finding) -> Result<bool, E>,
) -> Result<Overview, E> {
    let mut traffic = Traffic::new(decoder, filter);
    let mut visit_all = |findings: Vec<Finding>| -> Result<bool, E> {
        for finding in findings {
            let wants_more = visit(finding)?;
            if !wants_more {
                return Ok(false);
            }
        }
        Ok(true)
    };
    let damage = file.read(|packet| visit_all(traffic.read(packet)))?;
    let (findings, overview) = traffic.finish();
    visit_all(findings)?;
    Ok(Overview { damage, ..overview })
}
