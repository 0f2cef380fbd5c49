//! Events as lines for people, and the flags that `watch` and `log` share.

use std::time::Duration;

use crate::api::client::PodNumber;
use crate::api::enum_words;
use crate::api::v1::{self, event::Detail, watch_request::Start};
use crate::client::cli::args::values::api_enum;
use crate::client::cli::output::{FAINT, PLAIN, WARNING};
use crate::client::cli::selection::{Selection, Target, cursor};
use crate::client::cli::{Context, Outcome, Server, output};
use crate::util::text::hex_dump;

#[derive(Clone, clap::Args)]
pub struct EventFlags {
    /// Only these kinds of event
    #[arg(long, value_delimiter = ',', value_parser = api_enum::<v1::EventKind>())]
    pub kind: Vec<i32>,
    /// Only events after this cursor
    #[arg(long, value_name = "CURSOR")]
    pub after: Option<String>,
    /// Show the first bytes of each Munga frame
    #[arg(long)]
    hex: bool,
    #[command(flatten)]
    pub pods: Selection,
}

impl EventFlags {
    /// Returns where `--after` starts the feed of one of `targets`.
    pub fn start(&self, server: &Server, targets: &[Target]) -> Outcome<Option<Start>> {
        let after = cursor::position(self.after.as_deref(), server, targets)
            .map_err(|failure| server.prefix(failure))?;
        Ok((!after.is_empty()).then_some(Start::AfterCursor(after)))
    }

    pub fn print(&self, context: &Context, server: &Server, event: &v1::Event) {
        self.print_as(context, &server.pods_label(&[PodNumber(event.pod)]), event);
    }

    pub fn print_as(&self, context: &Context, pod: &str, event: &v1::Event) {
        let is_warning = match &event.detail {
            Some(Detail::Frame(frame)) => frame.unexpected,
            Some(Detail::Call(call)) => call.unexpected,
            Some(Detail::Notice(notice)) => notice.warning,
            Some(Detail::Fault(_) | Detail::LeftOut(_) | Detail::Breach(_)) => true,
            _ => false,
        };
        let style = if is_warning { WARNING } else { PLAIN };
        let time = output::time_of_day(event.time);
        let kind = enum_words(event.kind()).replace(' ', "-");
        // This is the pod's own time, as Wait and Verify quote it.
        let elapsed = Duration::try_from(event.clock_elapsed.unwrap_or_default());
        let at = format!("at {:.3}s", elapsed.unwrap_or_default().as_secs_f64());
        let line = format!("{time}  {pod}  {at:<11}  {kind:<12}  {}", event.text);
        context.printer.styled(style, line);
        if self.hex
            && let Some(Detail::Frame(frame)) = &event.detail
        {
            for (row, bytes) in frame.data.chunks(16).enumerate() {
                context
                    .printer
                    .styled(FAINT, format!("    {:04x}  {}", row * 16, hex_dump(bytes)));
            }
            if frame.size_bytes as usize > frame.data.len() {
                context
                    .printer
                    .styled(FAINT, format!("    ({} bytes in all)", frame.size_bytes));
            }
        }
    }
}
