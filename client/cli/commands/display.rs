//! `display`: serves the web page for all the servers that the flags name.

use super::trace::{announce, listen};
use crate::client::cli::{Context, Failure, Outcome};
use crate::client::lab::display::routes;
use crate::web::Token;

#[derive(clap::Args)]
pub struct Display {
    /// The port on 127.0.0.1 [default: a free one]
    #[arg(long)]
    port: Option<u16>,
}

impl Display {
    pub async fn run(self, context: &Context) -> Outcome {
        let servers = context.clients()?;
        let page = listen(self.port)?;
        // No browser is opened, since its command line would show the token to other users.
        let token = hex::encode(rand::random::<[u8; 16]>());
        announce(context, &format!("http://{}/#token={token}", page.address));
        let routes = routes(servers, Token::new(&token));
        page.serve("lab", routes).await.map_err(Failure::failed)
    }
}
