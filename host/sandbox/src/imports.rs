//! The functions that a module imports, each turned into a [`Call`].

use std::time::Duration;

use bindings::trimtab::controller::{network, pods, primary, reader, telemetry, types, writer};
use wasmtime::{Result, bail};

use crate::fault::Exceeded;
use crate::instance::Guest;
use crate::{Call, CallError, Kind, Level, ObjectRef, Reply};

#[allow(unsafe_code, clippy::undocumented_unsafe_blocks)]
pub(crate) mod bindings {
    wasmtime::component::bindgen!({
        path: "../../wit",
        world: "module-with-webhooks",
        imports: { default: async | trappable },
        exports: { default: async },
    });
}

type Answer<T> = Result<std::result::Result<T, types::Error>>;
type Fields = Vec<(String, String)>;

impl From<types::Kind> for Kind {
    fn from(types::Kind { api_version, kind }: types::Kind) -> Self {
        Self { api_version, kind }
    }
}

impl From<types::ObjectRef> for ObjectRef {
    fn from(types::ObjectRef { kind, namespace, name }: types::ObjectRef) -> Self {
        Self { kind: kind.into(), namespace, name }
    }
}

impl From<ObjectRef> for types::ObjectRef {
    fn from(ObjectRef { kind: Kind { api_version, kind }, namespace, name }: ObjectRef) -> Self {
        Self { kind: types::Kind { api_version, kind }, namespace, name }
    }
}

impl Reply {
    fn done(self) -> Option<()> {
        matches!(self, Self::Done).then_some(())
    }

    fn optional_object(self) -> Option<Option<String>> {
        if let Self::Object(object) = self { Some(object) } else { None }
    }

    fn object(self) -> Option<String> {
        self.optional_object().flatten()
    }

    fn objects(self) -> Option<Vec<String>> {
        if let Self::Objects(objects) = self { Some(objects) } else { None }
    }

    fn bytes(self) -> Option<Vec<u8>> {
        if let Self::Bytes(bytes) = self { Some(bytes) } else { None }
    }

    fn connection(self) -> Option<u32> {
        if let Self::Connection(number) = self { Some(number) } else { None }
    }

    fn output(self) -> Option<pods::Output> {
        let Self::Exited { code, stdout, stderr } = self else { return None };
        Some(pods::Output { exit_code: code, stdout, stderr })
    }

    fn refs(self) -> Option<Vec<types::ObjectRef>> {
        if let Self::Refs(refs) = self { Some(refs.into_iter().map(Into::into).collect()) } else { None }
    }
}

impl Guest {
    /// A refusal is returned to the guest; only running out of time traps.
    async fn ask<T>(&mut self, call: Call, expected: fn(Reply) -> Option<T>) -> Answer<T> {
        let reply = self.deadline.within(Duration::ZERO, self.host.call(call)).await;
        match reply.ok_or(Exceeded::Time(self.limits.timeout))? {
            Reply::Error(CallError { reason, message, status }) => Ok(Err(types::Error { reason, message, status })),
            reply => match expected(reply) {
                Some(answer) => Ok(Ok(answer)),
                None => bail!("the host gave a reply of the wrong type"),
            },
        }
    }

    async fn tell(&mut self, call: Call) -> Result<()> {
        self.ask(call, Reply::done).await.map(drop)
    }
}

impl types::Host for Guest {}

impl reader::Host for Guest {
    async fn get(&mut self, target: types::ObjectRef, options: Option<String>) -> Answer<Option<String>> {
        self.ask(Call::Get { target: target.into(), options }, Reply::optional_object).await
    }

    async fn list(&mut self, kind: types::Kind, options: Option<String>) -> Answer<Vec<String>> {
        self.ask(Call::List { kind: kind.into(), options }, Reply::objects).await
    }
}

impl writer::Host for Guest {
    async fn apply(&mut self, object: String, options: Option<String>) -> Answer<String> {
        self.ask(Call::Apply { object, options }, Reply::object).await
    }

    async fn create(&mut self, object: String, options: Option<String>) -> Answer<String> {
        self.ask(Call::Create { object, options }, Reply::object).await
    }

    async fn patch(&mut self, target: types::ObjectRef, body: String, options: Option<String>) -> Answer<String> {
        self.ask(Call::Patch { target: target.into(), body, options }, Reply::object).await
    }

    async fn delete(&mut self, target: types::ObjectRef, options: Option<String>) -> Answer<()> {
        self.ask(Call::Delete { target: target.into(), options }, Reply::done).await
    }

    async fn post(&mut self, target: types::ObjectRef, subresource: String, body: String) -> Answer<String> {
        self.ask(Call::Post { target: target.into(), subresource, body }, Reply::object).await
    }

    async fn prune(&mut self, kind: types::Kind) -> Answer<Vec<types::ObjectRef>> {
        self.ask(Call::Prune { kind: kind.into() }, Reply::refs).await
    }
}

impl primary::Host for Guest {
    async fn set_status(&mut self, status: String) -> Answer<()> {
        self.ask(Call::SetStatus { status }, Reply::done).await
    }

    async fn set_condition(&mut self, condition: String) -> Answer<()> {
        self.ask(Call::SetCondition { condition }, Reply::done).await
    }

    async fn remove_condition(&mut self, condition_type: String) -> Answer<()> {
        self.ask(Call::RemoveCondition { condition_type }, Reply::done).await
    }

    async fn requeue_after(&mut self, milliseconds: u64) -> Result<()> {
        self.tell(Call::RequeueAfter { delay: Duration::from_millis(milliseconds) }).await
    }

    async fn event(&mut self, what: primary::EventType, reason: String, message: String) -> Result<()> {
        self.tell(Call::Event { warning: what == primary::EventType::Warning, reason, message }).await
    }
}

impl pods::Host for Guest {
    async fn exec(
        &mut self,
        pod: String,
        command: Vec<String>,
        stdin: Vec<u8>,
        options: Option<String>,
    ) -> Answer<pods::Output> {
        self.ask(Call::Exec { pod, command, stdin, options }, Reply::output).await
    }

    async fn logs(&mut self, pod: String, options: Option<String>) -> Answer<String> {
        self.ask(Call::Logs { pod, options }, |reply| Some(String::from_utf8_lossy(&reply.bytes()?).into())).await
    }
}

impl network::Host for Guest {
    async fn connect(&mut self, host: String, port: u16, options: Option<String>) -> Answer<u32> {
        self.ask(Call::Connect { host, port, options }, Reply::connection).await
    }

    async fn start_tls(&mut self, connection: u32, options: Option<String>) -> Answer<Vec<u8>> {
        self.ask(Call::StartTls { connection, options }, Reply::bytes).await
    }

    async fn send(&mut self, connection: u32, data: Vec<u8>) -> Answer<()> {
        self.ask(Call::Send { connection, data }, Reply::done).await
    }

    async fn receive(&mut self, connection: u32, most: u32, timeout_ms: Option<u32>) -> Answer<Vec<u8>> {
        self.ask(Call::Receive { connection, most, timeout_ms }, Reply::bytes).await
    }

    async fn close(&mut self, connection: u32) -> Result<()> {
        self.tell(Call::Close { connection }).await
    }
}

impl telemetry::Host for Guest {
    async fn log(&mut self, level: telemetry::Level, message: String, fields: Fields) -> Result<()> {
        let level = match level {
            telemetry::Level::Debug => Level::Debug,
            telemetry::Level::Info => Level::Info,
            telemetry::Level::Warn => Level::Warn,
            telemetry::Level::Error => Level::Error,
        };
        self.tell(Call::Log { level, message, fields }).await
    }

    async fn count(&mut self, name: String, labels: Fields, by: f64) -> Result<()> {
        self.tell(Call::Count { name, labels, by }).await
    }

    async fn gauge(&mut self, name: String, labels: Fields, value: f64) -> Result<()> {
        self.tell(Call::Gauge { name, labels, value }).await
    }
}
