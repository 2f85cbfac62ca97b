//! The step that copies the app's files into its files volume.

use std::collections::BTreeMap;

use plugwire_model::code::Code;
use plugwire_model::diagnostic::{Diagnostic, Result};
use plugwire_model::digest;
use plugwire_model::files::{self, Bytes};
use plugwire_model::record::App;
use plugwire_model::render::{Manifest, files_volume, folder_path_of};
use plugwire_model::shipping::{self, Found};
use plugwire_model::source::{Entry, subtree};
use plugwire_model::text::list;
use serde_json::json;

use super::run::Run;
use super::{ROOT, Shelf};
use crate::docker::Archive;
use crate::share::lock;
use crate::source::packing_failure;

const BATCH_BYTES: usize = 16 << 20;

/// Up to this many paths are read one by one; more are read with their directory.
const FEW: usize = 3;

type Owner = (u32, u32);

impl Run<'_> {
    pub async fn ship_files(&self) -> Result<()> {
        let (app, goal) = (self.session.app(), &self.rendered()?.shipment.manifest);
        let blobs = self.host.blobs(&app);
        let mut earlier: Vec<Manifest> = Vec::new();
        for digest in &app.shipped {
            earlier.push(if digest.is_empty() {
                Manifest::new()
            } else {
                blobs.get(digest).await?.unwrap_or_default()
            });
        }
        let owners = self.owners(&app).await?;
        let shelf = self.shelf(&app)?;
        let helper = shelf.open(None).await?;
        let shipping = async {
            let is_new = !self.world.volumes.contains_key(&files_volume(&app)) && app.adopted.directory.is_none();
            let changed: Vec<_> = shipping::changed(&earlier, goal).into_iter().filter(|_| !is_new).collect();
            let found = self.read_back(&helper, &changed, &earlier, goal).await?;
            let is_torn =
                |path: &str, start: &[u8]| self.content(path, goal).is_ok_and(|content| content.starts_with(start));
            let writers = &self.rendered()?.shipment.writers;
            let is_in_folder = |path: &str| {
                self.source().is_some_and(|source| !matches!(source.folder.read(&folder_path_of(path)), Ok(None)))
            };
            // Where the mounts show the source itself, its files are the user's: none is removed, and none put back.
            let is_in_place = self.source().is_some_and(|source| source.is_mounted_by(&app));
            let is_written = |path: &str| writers.iter().any(|(root, _)| files::below(root, path).is_some());
            let is_data = |path: &str| (is_in_place || is_written(path)) && is_in_folder(path);
            let mut moves = shipping::moves(&earlier, goal, &found, is_torn, is_data)?;
            let is_file = |path: &str| matches!(goal[path].entry, Entry::File { .. });
            moves.write.retain(|path| !is_in_place || !is_file(path) || self.content(path, goal).is_ok());
            let displaced = found
                .into_values()
                .filter_map(|found| if let Found::File(content) = found { Some(content) } else { None });
            lock(&self.session.displaced).extend(displaced.map(|content| (digest::of_bytes(&content), content)));

            // The empty digest stands for a volume with nothing shipped yet.
            let digest = self.goal.shape.files.clone().unwrap_or_default();
            blobs.put(goal).await?;
            self.session
                .save(|app| app.shipped.extend([digest.clone(), app.shipped.first().cloned().unwrap_or_default()]))
                .await?;
            shelf.run_tool(&["rm", "-f"], &moves.remove_files, true).await?;
            shelf.run_tool(&["rmdir"], &moves.remove_directories, false).await?;
            self.write(&helper, &moves.write, goal, &owners).await?;
            if !moves.spared.is_empty() {
                let spared = list(moves.spared.iter().map(|path| format!("./{}", folder_path_of(path))));
                let warning = Diagnostic::warning(
                    Code::FileClash,
                    format!("files that left the folder of `{}` are kept", app.address),
                );
                self.session.warn(
                    warning.detail(format!("A container has changed some of them, so none is removed: {spared}.")),
                );
            }
            self.session.edit(|app| app.shipped = [digest].into());
            Ok(())
        };
        let shipped = shipping.await;
        let removed = shelf.close(&helper).await;
        shipped.and(removed)
    }

    /// The files volume, with an adopted directory over it.
    fn shelf<'s>(&'s self, app: &'s App) -> Result<Shelf<'s>> {
        let mut shelf = Shelf::new(self.host, app, self.goal, &files_volume(app));
        let tops = self
            .rendered()?
            .shipment
            .manifest
            .keys()
            .filter_map(|path| path.split('/').next())
            .filter(|top| *top != "inline");
        for top in tops.collect::<std::collections::BTreeSet<_>>() {
            let source = app
                .adopted
                .directory
                .as_ref()
                .map(|directory| format!("/{}", files::join(directory, &folder_path_of(top))));
            shelf.mounts.extend(
                source.map(|source| json!({"Type": "bind", "Source": source, "Target": format!("{ROOT}/{top}")})),
            );
        }
        Ok(shelf)
    }

    /// What lies at `paths`. A directory is read whole only while it is about as small as what was shipped into it,
    /// since a container may keep any amount of data there.
    async fn read_back(
        &self,
        helper: &str,
        paths: &[&str],
        earlier: &[Manifest],
        goal: &Manifest,
    ) -> Result<BTreeMap<String, Found>> {
        let mut found = BTreeMap::new();
        let mut groups = vec![(String::new(), paths.to_vec())];
        while let Some((root, paths)) = groups.pop() {
            let is_asked = paths.first() == Some(&&*root);
            if is_asked || paths.len() > FEW && !root.is_empty() {
                let size = |entry: &Entry| 2048 + if let Entry::File { size, .. } = entry { *size as usize } else { 0 };
                let shipped = earlier.iter().chain([goal]).flat_map(|manifest| subtree(manifest, &root));
                let limit = (4 << 20) + shipped.map(|(_, shipped)| size(&shipped.entry)).sum::<usize>();
                if let Some(all) = self.host.docker.download(helper, &format!("{ROOT}/{root}"), limit).await? {
                    let all = all.into_iter().map(|(below, what)| (files::join(&root, &below), what));
                    found.extend(all.filter(|(path, _)| paths.binary_search(&&**path).is_ok()));
                    continue;
                }
                let is_directory = earlier
                    .iter()
                    .chain([goal])
                    .any(|all| all.get(&root).is_some_and(|it| it.entry == Entry::Directory));
                found.extend(
                    is_asked.then(|| (root.clone(), if is_directory { Found::Directory } else { Found::Other })),
                );
            }
            let mut children = BTreeMap::<_, Vec<_>>::new();
            for path in paths {
                let next =
                    files::below(&root, path).and_then(|rest| rest.split('/').next()).filter(|next| !next.is_empty());
                next.into_iter().for_each(|next| children.entry(files::join(&root, next)).or_default().push(path));
            }
            groups.extend(children);
        }
        Ok(found)
    }

    async fn write(&self, helper: &str, paths: &[&str], goal: &Manifest, owners: &[(&str, Owner)]) -> Result<()> {
        let docker = &self.host.docker;
        let mut archive = Archive::new(docker.now());
        for (index, path) in paths.iter().enumerate() {
            let (shipped, access) = (&goal[*path], goal[*path].access.unwrap_or_default());
            let (uid, gid) =
                owners.iter().find(|(root, _)| files::below(root, path).is_some()).map_or((0, 0), |(_, owner)| *owner);
            let owner = (access.uid.unwrap_or(uid), access.gid.unwrap_or(gid));
            let packed = match &shipped.entry {
                Entry::Directory => archive.directory(path, owner),
                Entry::Link { target } => archive.link(path, target, owner),
                Entry::File { .. } => archive.file(path, &self.content(path, goal)?, shipped.mode(), owner),
            };
            packed.map_err(packing_failure)?;
            if archive.len() > BATCH_BYTES || index + 1 == paths.len() {
                docker.upload(helper, ROOT, std::mem::replace(&mut archive, Archive::new(docker.now()))).await?;
            }
        }
        Ok(())
    }

    pub(super) fn content(&self, path: &str, goal: &Manifest) -> Result<Bytes> {
        let digest = match goal.get(path).map(|shipped| &shipped.entry) {
            Some(Entry::File { digest, .. }) => digest.as_str(),
            _ => "",
        };
        let known = self
            .rendered()?
            .shipment
            .generated
            .get(path)
            .cloned()
            .or_else(|| lock(&self.session.displaced).get(digest).cloned());
        let in_folder = folder_path_of(path);
        let content = match (known, self.source()) {
            (Some(content), _) => Some(content),
            (None, Some(source)) => {
                source.folder.read(&in_folder)?.filter(|content| digest::of_bytes(content) == digest)
            }
            (None, None) => None,
        };
        content.ok_or_else(|| {
            Diagnostic::error(Code::FileMissing, format!("the content that `./{in_folder}` should have is not at hand"))
                .detail("It changed during the run, or the folder is another resource's. Apply the app's own resource.")
                .into()
        })
    }

    /// Who owns what is shipped below each writable mount, the deepest first: its service's user, so that it can write.
    async fn owners(&self, app: &App) -> Result<Vec<(&str, Owner)>> {
        let rendered = self.rendered()?;
        let mut owners = Vec::new();
        for (root, service) in &rendered.shipment.writers {
            let user = &rendered.blueprints[service].user;
            let (name, group) = user.split_once(':').unwrap_or((user, ""));
            let owner = match name.parse() {
                _ if ["", "root", "0"].contains(&name) => continue,
                Ok(uid) => Some((uid, uid)),
                Err(_) => self.look_up_user(app, service, name).await?,
            };
            owners.extend(owner.map(|(uid, gid)| (&**root, (uid, group.parse().unwrap_or(gid)))));
        }
        owners.sort_by_key(|(root, _)| std::cmp::Reverse(root.len()));
        Ok(owners)
    }

    async fn look_up_user(&self, app: &App, service: &str, name: &str) -> Result<Option<Owner>> {
        let shelf = self.shelf(app)?;
        let helper = shelf.open(Some(&self.goal.shape.services[service].image.id)).await?;
        let users = self.host.docker.read_text(&helper, "/etc/passwd").await;
        shelf.close(&helper).await?;
        let owner = |line: &str| match line.split(':').collect::<Vec<_>>()[..] {
            [user, _, uid, gid, ..] if user == name => uid.parse().ok().zip(gid.parse().ok()),
            _ => None,
        };
        Ok(users?.and_then(|users| users.lines().find_map(owner)))
    }
}
