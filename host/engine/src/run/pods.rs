//! Exec, logs and other subresources: what the API server answers, and no cache holds.

use std::time::Duration;

use trimtab_cluster::{builtin, pods};
use trimtab_core::access::{Request, Verb};
use trimtab_core::options::{Exec, Get, Logs};
use trimtab_core::text::clip;
use trimtab_core::{ApiError, Error, Name, Result, json};
use trimtab_sandbox::{ObjectRef, Reply};

use super::Run;
use super::outbound::{milliseconds, within};

/// A command travels in a URL.
const MAX_COMMAND_BYTES: usize = 16 << 10;
const MAX_INPUT_BYTES: usize = 4 << 20;
const MAX_OUTPUT_BYTES: usize = 8 << 20;

fn check_output(bytes: usize, remedy: &str) -> Result<()> {
    let why = || Error::limit(format!("the output may hold {} MiB. {remedy}", MAX_OUTPUT_BYTES >> 20));
    (bytes <= MAX_OUTPUT_BYTES).then_some(()).ok_or_else(why)
}

impl Run {
    fn pod_request(&self, verb: Verb, namespace: Option<&str>, pod: &str, subresource: &str) -> Result<Request> {
        let pods = builtin::known("v1", "Pod");
        let name = Name::new(self.namespace_for(pods, namespace)?.unwrap_or_default(), pod);
        self.note_subject(pods, &name);
        Ok(Request::object(verb, pods, &name).subresource(Some(subresource)))
    }

    pub(super) async fn exec(&self, pod: &str, command: Vec<String>, stdin: Vec<u8>, options: Exec) -> Result<Reply> {
        let request = self.pod_request(Verb::Connect, options.namespace.as_deref(), pod, "exec")?;
        // An argument may hold a secret.
        let program = command.first().ok_or_else(|| Error::invalid("a command needs a program"))?;
        self.describe_call(|step| step.detail = clip(program, 100).into());
        self.require_live("exec")?;
        if command.iter().map(|word| word.len() + 16).sum::<usize>() > MAX_COMMAND_BYTES
            || stdin.len() > MAX_INPUT_BYTES
        {
            let (command, input) = (MAX_COMMAND_BYTES >> 10, MAX_INPUT_BYTES >> 20);
            return Err(Error::limit(format!(
                "a command may hold {command} KiB, and its input {input} MiB. Send less"
            )));
        }
        let mut request = request.with("container", clip(&options.container, 100));
        request.query.extend(command.into_iter().map(|word| ("command", word)));
        self.client().admit(&request).await?;
        let (api, mut memory) = (self.installation().api.clone(), self.memory.reservation());
        let run = self.engine.on_io(async move {
            let make_room = |bytes| {
                check_output(memory.bytes() + bytes, "Have the command print less")?;
                memory.grow_at_once(bytes)
            };
            pods::exec(&api, request, &stdin, make_room).await
        });
        let limit = milliseconds(options.timeout_ms).unwrap_or(Duration::MAX);
        let output = within(limit, "the command, which may still run,", run).await??;
        Ok(Reply::Exited { code: output.exit_code, stdout: output.stdout, stderr: output.stderr })
    }

    pub(super) async fn logs(&self, pod: &str, options: Logs) -> Result<Reply> {
        let number = |count: Option<u32>| count.map(|count| count.to_string()).unwrap_or_default();
        let request = self
            .pod_request(Verb::Get, options.namespace.as_deref(), pod, "log")?
            .with("container", clip(&options.container, 100))
            .with("tailLines", number(options.tail_lines))
            .with("sinceSeconds", number(options.since_seconds))
            .with("previous", options.previous)
            .with("timestamps", options.timestamps)
            .with("limitBytes", MAX_OUTPUT_BYTES + 1);
        self.require_live("read logs")?;
        let mut room = self.memory.reservation();
        room.grow(MAX_OUTPUT_BYTES).await?;
        let text = self.fetch_text(request).await?;
        check_output(text.len(), "Ask for less, with tailLines or sinceSeconds")?;
        Ok(Reply::Bytes(text.into()))
    }

    pub(super) async fn get_subresource(&self, target: &ObjectRef, name: &str, read: Get) -> Result<Option<String>> {
        let (resource, object) = self.locate(target).await?;
        self.describe_call(|step| step.detail = clip(name, 100).into());
        self.require_live("get a subresource")?;
        if read.metadata_only || matches!(name, "log" | "exec" | "attach" | "portforward") {
            return Err(Error::invalid("get takes a subresource that is an object, whole. Use logs, exec or connect"));
        }
        self.note_named(&resource, &object)?;
        self.log.lock().current.needs_polling |= read.subscribe;
        match self.fetch_text(Request::object(Verb::Get, &resource, &object).subresource(Some(name))).await {
            Ok(text) if json::members(&text).is_ok() => Ok(Some(text)),
            Ok(_) => Err(Error::invalid(format!("the subresource {name} is no JSON object"))),
            Err(failure) if failure.is_not_found() => Ok(None),
            Err(failure) => Err(failure.into()),
        }
    }

    async fn fetch_text(&self, request: Request) -> Result<String, ApiError> {
        self.client().admit(&request).await?;
        let api = self.installation().api.clone();
        Ok(self.engine.on_io(async move { api.send(&request).await }).await??.body)
    }
}
