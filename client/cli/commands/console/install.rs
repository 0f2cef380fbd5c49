//! `console install`, with a progress bar for each pod.

use std::path::PathBuf;

use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressStyle};
use serde_json::json;
use sha2::{Digest, Sha256};
use typed_path::Utf8WindowsPath;
use uuid::Uuid;

use super::manage::KeyFlag;
use super::report::{PodOutput, on_each};
use crate::client::cli::selection::FoundPods;
use crate::client::cli::{Context, Outcome};
use crate::client::console::install::{install, open_package};
use crate::client::console::{self, Options, Pod};
use crate::wire::app::App;
use crate::wire::launcher::{Phase, Progress, Request};

#[derive(Clone, clap::Args)]
pub struct Install {
    /// The zip file
    package: PathBuf,
    /// Also register an app that runs this program: a full path, or one under C:\Games
    #[arg(long, value_name = "PATH")]
    exe: Option<String>,
    /// The app's name [default: the program's]
    #[arg(long, requires = "exe")]
    name: Option<String>,
    /// The app's GUID [default: one made from its name, so that installing again replaces it]
    #[arg(long, value_name = "GUID", requires = "exe")]
    launch_key: Option<Uuid>,
    /// The app's command line
    #[arg(long, value_name = "TEXT", requires = "exe")]
    #[arg(allow_hyphen_values = true)]
    arguments: Option<String>,
    /// The app's working folder [default: the program's]
    #[arg(long, value_name = "PATH", requires = "exe")]
    working_directory: Option<String>,
    /// The app starts again if it exits by itself
    #[arg(long, requires = "exe")]
    auto_restart: bool,
    #[command(flatten)]
    key: KeyFlag,
}

impl Install {
    pub async fn run(self, context: &Context, found: FoundPods, options: Options) -> Outcome {
        open_package(&self.package)?;
        let bars = MultiProgress::new();
        if context.flags.json {
            bars.set_draw_target(ProgressDrawTarget::hidden());
        }
        let style = ProgressStyle::with_template("{prefix:<8} [{bar:40}] {pos:>2}% {msg}");
        let style = style.expect("the template is valid").progress_chars("=> ");
        on_each(context, found, async |pod| {
            let bar = bars.add(ProgressBar::new(100).with_style(style.clone()));
            bar.set_prefix(format!("pod {}", context.pod_name(pod)));
            let outcome = self.install(pod, options, &bar).await;
            bar.finish_and_clear();
            outcome
        })
        .await
    }

    async fn install(
        &self,
        pod: &Pod,
        options: Options,
        bar: &ProgressBar,
    ) -> console::Result<PodOutput> {
        let show = |progress: &Progress| {
            bar.set_position(bar.position().max(progress.percent.into()));
            bar.set_message(match progress.phase {
                Phase::Receiving => "receiving",
                _ => "extracting",
            });
        };
        let mut control = install(pod, self.key.key.as_ref(), &self.package, options, show).await?;
        let package = self.package.file_name().unwrap_or_default().display();
        let Some(app) = self.app() else {
            return Ok(format!("installed {package}").into());
        };
        let words = format!("installed {package}, and registered {}", app.display_name);
        let members = json!({ "launchKey": app.launch_key.to_string() });
        control.call(Request::InstallApp(app)).await?;
        Ok(PodOutput(words, members))
    }

    /// The app to register, or `None` without `--exe`.
    fn app(&self) -> Option<App> {
        let given = self.exe.as_ref()?;
        let exe = Utf8WindowsPath::new(r"C:\Games").join(given.replace('/', r"\"));
        let name = self.name.as_deref().or(exe.file_stem()).unwrap_or("");
        let digest = Sha256::digest(name.to_lowercase());
        let from_name = uuid::Builder::from_custom_bytes(*digest.first_chunk()?).into_uuid();
        let folder = self
            .working_directory
            .as_deref()
            .or(exe.parent().map(|it| it.as_str()));
        Some(App {
            launch_key: self.launch_key.unwrap_or(from_name),
            display_name: name.to_owned(),
            exe_file: exe.to_string(),
            working_directory: folder.unwrap_or_default().to_owned(),
            arguments: self.arguments.clone().unwrap_or_default(),
            auto_restart: self.auto_restart,
        })
    }
}
