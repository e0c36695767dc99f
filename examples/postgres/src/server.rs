//! One Pod, and what its PostgreSQL says of itself.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use kube::core::DynamicObject;
use trimtab_sdk::prelude::*;

use crate::sql::Client;
use crate::topology::Names;

pub const TIMEOUT: Duration = Duration::from_secs(2);
const PATIENCE: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_millis(50);

/// The answer to state.sql. Positions are in bytes of WAL.
#[derive(Deserialize, Clone, Debug, Default)]
#[serde(rename_all = "camelCase")]
pub struct State {
    /// The order that is in force.
    pub order: String,
    pub is_standby: bool,
    pub position: u64,
    pub is_streaming: bool,
    /// It has no connection to a primary, and has run out of WAL.
    pub is_starved: bool,
    /// Those that stream from it.
    pub replicas: BTreeMap<String, Replica>,
    /// Those whose word can release a commit.
    pub counted: Names,
}

#[derive(Deserialize, Clone, Debug)]
pub struct Replica {
    pub flushed: u64,
    pub replayed: u64,
}

pub struct Server {
    pub pod: DynamicObject,
    /// The latest answer, or why there is none.
    pub state: Result<State, String>,
    client: Option<Client>,
}

impl Server {
    /// One that is not Ready is not asked, as it may take long to say nothing.
    pub fn survey(cx: &Context, pod: DynamicObject, password: &str) -> Self {
        let mut server = Self { pod, state: Err("its Pod is not ready".into()), client: None };
        if server.is_ready() {
            server.state = server.connect(cx, password, TIMEOUT).map_err(|error| error.message().into());
        }
        server
    }

    pub fn is_ready(&self) -> bool {
        let mut conditions = self.pod.data["status"]["conditions"].as_array().into_iter().flatten();
        self.pod.metadata.deletion_timestamp.is_none()
            && conditions.any(|condition| condition["type"] == "Ready" && condition["status"] == "True")
    }

    pub fn is_running(&self) -> bool {
        self.pod.data["status"]["containerStatuses"]
            .as_array()
            .into_iter()
            .flatten()
            .any(|it| it["state"]["running"].is_object())
    }

    pub fn address(&self) -> Option<&str> {
        self.pod.data["status"]["podIP"].as_str()
    }

    pub fn connect(&mut self, cx: &Context, password: &str, timeout: Duration) -> Result<State> {
        let host = format!("{}.{}.pod", self.pod.name_any(), self.pod.namespace().unwrap_or_default());
        self.client = Some(Client::connect(cx, &host, password, timeout)?);
        self.observe()
    }

    pub fn query(&mut self, sql: &str) -> Result<String> {
        let mut client = self.client.take().ok_or_else(|| Error::new("Unavailable", "the server does not answer"))?;
        // After an error the connection is dropped, as a late reply would pass for the next query's.
        let value = client.query(sql).inspect_err(|error| self.state = Err(error.message().into()))?;
        self.client = Some(client);
        Ok(value.unwrap_or_default())
    }

    pub fn observe(&mut self) -> Result<State> {
        let state: State = serde_json::from_str(&self.query(include_str!("state.sql"))?)?;
        self.state = Ok(state.clone());
        Ok(state)
    }

    pub fn wait_until(&mut self, what: &str, is_done: impl Fn(&State) -> bool) -> Result<()> {
        let began = Instant::now();
        while !is_done(&self.observe()?) {
            if began.elapsed() > PATIENCE {
                return Err(Error::new("Waiting", format!("waiting for {} to {what}", self.pod.name_any())));
            }
            std::thread::sleep(POLL);
        }
        Ok(())
    }
}
