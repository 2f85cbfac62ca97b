//! The stable codes that every error and warning carries.

use std::fmt;

use serde::{Serialize, Serializer};

use crate::diagnostic::Result;

macro_rules! codes {
    ($($variant:ident = $name:literal: $remedy:literal,)*) => {
        /// What kind of thing went wrong. A code's name never changes and is never reused.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Code {
            $(#[doc = $remedy] $variant,)*
        }

        impl Code {
            pub const ALL: &[Code] = &[$(Code::$variant,)*];

            /// Whether another resource of the same apply may yet clear it. A plan warns of these, and an apply waits.
            pub fn may_pass(self) -> bool {
                use Code::*;
                matches!(self, AppExists | NameClaimed | RowClaimed | HostClaimed | PortClaimed | ProviderMissing | ExternalMissing | NodeDown)
            }

            pub fn name(self) -> &'static str {
                match self { $(Code::$variant => $name,)* }
            }

            /// The cause and the remedy, as the manual lists them.
            pub fn remedy(self) -> &'static str {
                match self { $(Code::$variant => $remedy,)* }
            }
        }
    };
}

codes! {
    FileMissing = "file-missing": "A file that the app names is not in its folder. Add it, or correct the path.",
    FileUnreadable = "file-unreadable": "A file cannot be read, or is not UTF-8 text where text is needed. Mend its permissions or save it as UTF-8.",
    LimitExceeded = "limit-exceeded": "The input is past a stated limit of size or nesting. Shrink or split it.",
    YamlInvalid = "yaml-invalid": "A file is not valid YAML. Mend the line named.",
    ComposeMissing = "compose-missing": "The folder has no Compose file. Add `compose.yaml`, or correct `source`.",
    ComposeInvalid = "compose-invalid": "A Compose or environment file breaks the Compose specification. Mend the line named.",
    ComposeUnsupported = "compose-unsupported": "Plugwire cannot honour this Compose key. Remove it, or use what the message suggests.",
    SwarmOnly = "swarm-only": "A Compose key has an effect only with `mode = \"swarm\"`. Remove it, or set the mode.",
    SwarmUnsupported = "swarm-unsupported": "Plugwire cannot do this on a Swarm. Use what the message suggests, or a single engine.",
    NodeDown = "node-down": "The Swarm node that has the data is down or drained. Bring it back; the service starts there again by itself.",
    Unencrypted = "unencrypted": "Encrypted traffic does not pass between the Swarm's nodes, so its networks are plain. Let ESP through, or keep the nodes on a private network.",
    ComposeAmbiguous = "compose-ambiguous": "The folder has several Compose files and only the first is read. Remove the others.",
    VariableRequired = "variable-required": "A `${NAME:?}` variable has no value. Set it in `vars`, `secrets` or `.env`.",
    VariableUnused = "variable-unused": "Nothing in the app reads this var or secret, so it has no effect. Correct the name, or use it in the Compose file.",
    VariableUnset = "variable-unset": "A `${NAME}` variable has no value and reads as empty. Set it, or write `${NAME:-}`.",
    SourceMissing = "source-missing": "`source` names no folder or built-in, or the app has neither `source` nor `files`. Correct it.",
    SettingInvalid = "setting-invalid": "A setting has a value that it cannot take. The message gives the form.",
    NameInvalid = "name-invalid": "A name holds characters that it may not. The message gives the form.",
    TokenInvalid = "token-invalid": "A token, key or value of one of the four maps is malformed. The message gives the form.",
    RemovalTooSpecific = "removal-too-specific": "A removal carries more than the row's key. Use the token in the message.",
    RemovalUnmatched = "removal-unmatched": "A removal names no stored row. If it is a replay, nothing is needed; otherwise pick one of the keys listed.",
    RowRepeated = "row-repeated": "Two entries name one row. Keep one.",
    RowEmpty = "row-empty": "A stored row has neither plug nor provider and is dropped. Nothing is needed.",
    RowUnspellable = "row-unspellable": "A stored edge has a plug that no token can name. It is kept; rename the plug where it is stored.",
    RowClaimed = "row-claimed": "Two resources declare one row. Remove it from one, or import it.",
    BareProvider = "bare-provider": "A provider given without a plug fits no plug, or several. Write `plug=provider`.",
    WiringInvalid = "wiring-invalid": "A plug file, socket file or `plugwire.yaml` is wrong. Mend the line named.",
    TemplateInvalid = "template-invalid": "A template does not parse, or uses a value that is not defined. Mend the line named.",
    PlugUnknown = "plug-unknown": "An `integrations` key is none of the app's plugs. Use one of those listed, or add its plug file.",
    PlugRequired = "plug-required": "A required plug is not wired by the app's own `integrations`. Wire it there.",
    SocketMismatch = "socket-mismatch": "The provider has no socket of the kind that the plug needs. Wire the plug to one that has.",
    SocketAmbiguous = "socket-ambiguous": "Several of the provider's sockets fit. Add `#socket` to the reference.",
    ProviderMissing = "provider-missing": "The provider is not deployed on this target. Correct the reference, or use its `ref` so that it is created first.",
    ProviderForeign = "provider-foreign": "The provider belongs to another tenant. Add the consumer's tenant to its `shared_with`.",
    ProviderDown = "provider-down": "The provider's service is not running, so its hooks cannot. Apply the provider first.",
    NeedMissing = "need-missing": "No catalogue entry offers the capability, or has that name. Name a provider, or add a catalogue.",
    NeedIncompatible = "need-incompatible": "The entry or default that was chosen does not offer the capability. Choose one that does.",
    NeedAmbiguous = "need-ambiguous": "Several catalogue entries offer the capability. Choose with `auto:KIND` or `defaults`.",
    NeedForeign = "need-foreign": "The provider that a need comes to is another tenant's, or an app that Plugwire did not provision. Choose another.",
    NeedConflicting = "need-conflicting": "Two needs are one plug, or two catalogues have an entry of one name. Rename one.",
    NeedCyclic = "need-cyclic": "A catalogue entry needs itself, through others or directly. Break the cycle with `defaults`.",
    ConsentNeeded = "consent-needed": "The change loses something or deletes data. Read its consequences, and add the lines in the message.",
    Preserved = "preserved": "Something that is no longer needed is kept, because removing it could lose data. The message says how to remove it.",
    Receipt = "receipt": "What a change left undone, as observed afterwards. The next apply does only that.",
    ServiceUnknown = "service-unknown": "A row or wiring file names a service that the app does not run, or one that cannot be reached that way.",
    EnvClash = "env-clash": "Two edges set one variable in one service. Give one plug its own `env` or `services`.",
    HostClaimed = "host-claimed": "Another app routes this hostname and path. Remove it there first.",
    PortClaimed = "port-claimed": "Another app, container or service publishes this port. Free it, or choose another.",
    RouteInvalid = "route-invalid": "The gateway cannot serve this route as it is declared. The message says why.",
    AppExists = "app-exists": "The name is in use on the target with other settings. Import it, set `owner`, or choose another name.",
    NameClaimed = "name-claimed": "Another app has a container, network or data path that this one needs. Remove it there, or set `side_by_side`.",
    AppMissing = "app-missing": "Nothing of that name is deployed on the target. Correct the name or the target.",
    AppUnfinished = "app-unfinished": "The app has an unfinished change of its own. Apply the app's resource first, or repeat the restore that was cut short.",
    AppManaged = "app-managed": "`plugwire install` does not take over what a configuration declares. Use `plugwire update`, or another name.",
    Held = "held": "An operator has put the app on hold. End that with `plugwire hold --release`.",
    TokenStale = "token-stale": "Another resource or configuration has taken this over. Remove it from this state, or import it again.",
    Released = "released": "What was destroyed is still in use, so it keeps serving until its last consumer leaves. Nothing is needed.",
    ForeignObject = "foreign-object": "Something that Plugwire does not own is in the way. Take it over with `adopt`, remove it, or choose another name.",
    ExternalMissing = "external-missing": "An external network or volume does not exist on the target. Create it.",
    VolumeEmpty = "volume-empty": "A service will start on a new, empty volume while its data is elsewhere or gone. Restore the volume or its name, unless that is intended.",
    FileClash = "file-clash": "A container has written a file that the folder also ships. Make the two equal, or leave it out with `.plugwireignore`.",
    SecretsNeeded = "secrets-needed": "Kept secrets are not sent to a changed endpoint. Supply `secrets` again.",
    RecordMissing = "record-missing": "The record is gone and a generated secret cannot be read from what runs. Supply it in `secrets`.",
    RecordUnreadable = "record-unreadable": "A newer Plugwire wrote the record: upgrade. Or it is damaged: remove what the message names, and apply its app to recover it.",
    LeaseBusy = "lease-busy": "Another run held the lease for the whole wait. Apply again when it has finished.",
    LeaseLost = "lease-lost": "This run stalled and another took its lease. Apply again.",
    TargetInvalid = "target-invalid": "The target is not a `unix://`, `ssh://` or `tcp://` address with what it needs. Correct it.",
    EngineUnreachable = "engine-unreachable": "The engine does not answer. Check the address, the network and that Docker runs, then apply again.",
    EngineRefused = "engine-refused": "The engine or its host refused a request. The message has its words.",
    SubnetsExhausted = "subnets-exhausted": "`subnet_pool` has no free subnet. Give a larger one.",
    ImageUnavailable = "image-unavailable": "An image cannot be pulled. Check its name and the registry login.",
    BuildFailed = "build-failed": "An image did not build. The message has the end of the output.",
    Unhealthy = "unhealthy": "A service did not come up, or does not run. The message has its exit code and the end of its log.",
    JobFailed = "job-failed": "A job did not end well. The message has its exit code and the end of its log.",
    NotListening = "not-listening": "A route leads to a port that takes no connection. Correct the port in `hosts`, or have the service listen on all its addresses.",
    HookFailed = "hook-failed": "A hook exited with an error. The message has the end of its output.",
    ImageRefused = "image-refused": "The new image cannot open the service's data. Nothing was stopped. Follow the upgrade step in the message.",
    ContractBroken = "contract-broken": "A socket failed a step of its contract. The message has the step and the client's output.",
    BackupPartial = "backup-partial": "The app uses data that a backup cannot hold. Back that up in another way, and pass `--partial`.",
    BackupFailed = "backup-failed": "The archive could not be written. The message has the cause.",
    ArchiveUnreadable = "archive-unreadable": "The key is wrong, or the archive is cut short, damaged or from a newer Plugwire. Use another.",
    RestoreMismatch = "restore-mismatch": "The archive does not fit the app that is on the target. The message gives the ways to go on.",
    ProfileInvalid = "profile-invalid": "A profile is malformed, expired or unknown, or names another engine than the one that answers. Get a new one from its author.",
    Declined = "declined": "A question was not answered with yes, or there is no terminal to ask it on. Nothing has changed.",
    GatewayFailed = "gateway-failed": "The gateway did not start or refused its configuration. The message has its words.",
    RolledBack = "rolled-back": "The change failed and the previous revision is serving. Mend the cause and apply again.",
    RollbackHalted = "rollback-halted": "The previous revision was not brought back, or a restore did not finish. Mend the cause and apply again, or restore the data and go back.",
    RevokePending = "revoke-pending": "A login could not be revoked now. It stays in the record and the next apply retries.",
    Interrupted = "interrupted": "The run was stopped or timed out. Apply again to finish.",
    Consequences = "consequences": "What an apply will do on the target. Read it before approving.",
    RequestInvalid = "request-invalid": "A request to the C library or the MCP server is not JSON of the documented shape and version. Mend the caller.",
    Internal = "internal": "A fault in Plugwire. Please report it.",
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl Serialize for Code {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}
