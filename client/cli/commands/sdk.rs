//! `sdk`: the hidden command by which the Python and C# packages have `vpodctl` do their shared work.
//!
//! Each package ships its own `vpodctl`, so this is no stable interface. The request is JSON on
//! standard input, because other users can read a command line. The answer is one JSON object,
//! which has an `error` if the operation failed.

use std::io::{self, Read};

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::client::cli::{Context, Failure, Outcome, output};
use crate::client::report::{
    self, FailedTest, ListMissions, Pods, PodsRequest, Redactor, SaveTrace, Verify,
};
use crate::util::text;

#[derive(clap::Args)]
pub struct Sdk {
    operation: Operation,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Operation {
    Report,
    Redact,
    Verify,
    Missions,
    SaveTrace,
}

#[derive(Deserialize)]
struct Redact {
    texts: Vec<String>,
}

impl Sdk {
    pub async fn run(self, context: &Context) -> Outcome {
        let mut input = Vec::new();
        io::stdin().read_to_end(&mut input).map_err(unreadable)?;
        let request = text::decode(&input);
        let answer = match parse::<PodsRequest>(&request)?.connect(context.flags.timeout) {
            Ok(pods) => Box::pin(self.answer(&request, &pods)).await?,
            Err(error) => json!({ "error": error }),
        };
        context.printer.json(&answer);
        Ok(())
    }

    async fn answer(&self, request: &str, pods: &Pods) -> Outcome<Value> {
        Ok(match self.operation {
            Operation::Report => {
                let test: FailedTest = parse(request)?;
                // The package's vpodctl need not be on PATH, so it is named as it was started.
                let program = std::env::args_os().next().unwrap_or("vpodctl".into());
                json!(report::report(&test, pods, &program).await)
            }
            Operation::Redact => {
                let Redact { texts } = parse(request)?;
                let texts = Redactor::new(pods).await.redact_all(&texts).await;
                json!({ "texts": texts })
            }
            Operation::Verify => {
                let outcome = parse::<Verify>(request)?.run(pods).await;
                json!({ "error": outcome.err() })
            }
            Operation::Missions => match parse::<ListMissions>(request)?.run(pods).await {
                Ok(list) => json!({ "list": output::proto_json(&list)? }),
                Err(error) => json!({ "error": error }),
            },
            Operation::SaveTrace => {
                let outcome = parse::<SaveTrace>(request)?.run(pods).await;
                json!({ "error": outcome.err() })
            }
        })
    }
}

fn parse<T: DeserializeOwned>(request: &str) -> Outcome<T> {
    serde_json::from_str(request).map_err(unreadable)
}

fn unreadable(error: impl std::fmt::Display) -> Failure {
    Failure::usage(format!(
        "cannot read the package's request: {error}; use the vpodctl of the package's own version"
    ))
}
