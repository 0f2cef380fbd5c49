//! Joins the lab of `--lab`. With a bad lab file, no other server is followed, but this server's
//! own pods still run.

use std::path::Path;
use std::sync::Arc;

use crate::api::client::Lab;
use crate::server::fleet::follow;
use crate::server::runtime::Shared;
use crate::util::named_file;

pub fn join(shared: &Arc<Shared>, path: &Path) {
    let read = named_file::read("lab file", path).map_err(|error| error.to_string());
    let lab = read.and_then(|bytes| {
        let lab = Lab::parse(&bytes, path.parent().unwrap_or(path));
        lab.map_err(|error| format!("the lab file {}: {error}", path.display()))
    });
    match lab {
        Ok(lab) => {
            for server in lab.servers {
                follow(shared, server);
            }
        }
        Err(cause) => {
            let problem = format!("no other server is followed: {cause}");
            tracing::warn!("{problem}");
            shared.set_lab_file_problem(problem);
        }
    }
}
