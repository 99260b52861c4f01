//! What a save does to the file that it replaces, and to the folder. Tables are saved in the same way.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt, chown, symlink};
use std::path::Path;
use std::process::Command;

use warpglass::ErrorKind::Io;
use warpglass::Result;
use warpglass::array::{Array, save_safetensors};

use crate::cases::stream;
use crate::support::{in_child, refused};

fn save(path: impl AsRef<Path>, value: u8) -> Result<()> {
    Array::from_vec(&stream(), vec![value; 5000])?.save_npy(path)
}

/// The value that all of its elements have.
fn saved(path: impl AsRef<Path>) -> u8 {
    let values = Array::<u8>::load_npy(&stream(), path).unwrap().to_vec().unwrap();
    assert!(values == [values[0]; 5000]);
    values[0]
}

fn names(folder: impl AsRef<Path>) -> Vec<String> {
    let name = |entry: std::io::Result<fs::DirEntry>| entry.unwrap().file_name().into_string();
    let mut names = Vec::from_iter(fs::read_dir(folder).unwrap().flat_map(name));
    names.sort();
    names
}

fn set_mode(path: impl AsRef<Path>, mode: u32) {
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

#[test]
fn a_read_only_file_is_not_replaced() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("x");
    save(&path, 1)?;
    set_mode(&path, 0o444);
    refused(save(&path, 2), Io, &["read-only", "chmod"]);
    refused(save_safetensors(&path, &[], &[]), Io, &["read-only"]);
    assert_eq!((saved(&path), names(&folder)), (1, vec!["x".into()]));
    Ok(())
}

#[test]
fn links_go_on_leading_to_the_file_even_if_it_is_new() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let at = |name: &str| folder.path().join(name);
    fs::create_dir(at("runs")).unwrap();
    for (link, target) in
        [("latest", "runs/best"), ("runs/best", "7.npy"), ("loop", "loop"), ("lost", "none/x")]
    {
        symlink(target, at(link)).unwrap();
    }
    for value in [1, 2] {
        save(at("latest"), value)?;
        assert!(at("latest").is_symlink() && at("runs/best").is_symlink());
        assert_eq!(saved(at("runs/7.npy")), value);
    }
    refused(save(at("loop"), 1), Io, &["symbolic links"]);
    refused(save(at("lost"), 1), Io, &["No such file"]);
    assert!(at("loop").is_symlink() && at("lost").is_symlink());
    Ok(())
}

#[test]
fn a_hard_link_keeps_the_old_contents() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let [latest, best] = ["latest", "best"].map(|name| folder.path().join(name));
    save(&latest, 1)?;
    fs::hard_link(&latest, &best).unwrap();
    save(&latest, 2)?;
    assert_eq!([saved(latest), saved(best)], [2, 1]);
    Ok(())
}

#[test]
fn only_a_regular_file_is_replaced_and_any_name_will_do() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let (pipe, longest) = (folder.path().join("pipe"), "n".repeat(255));
    assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    refused(save(&pipe, 1), Io, &["not a regular file"]);
    assert!(pipe.metadata().unwrap().file_type().is_fifo());
    refused(save(&folder, 1), Io, &["not a regular file"]);
    refused(save(folder.path().join("new/"), 1), Io, &["cannot write"]);
    refused(save(folder.path().join("n".repeat(256)), 1), Io, &["too long"]);
    save(folder.path().join(&longest), 1)?;
    assert_eq!(names(&folder), [&longest, "pipe"]);
    Ok(())
}

#[test]
fn the_mode_and_the_access_list_stay() -> Result<()> {
    const ACL: &str = "system.posix_acl_access";
    let folder = tempfile::tempdir().unwrap();
    let [shared, private] = ["shared", "private"].map(|name| folder.path().join(name));
    save(&shared, 1).and(save(&private, 1))?;
    set_mode(&private, 0o640);
    // As `setfacl -m u:1234:r,g::-,o::-` leaves it: tags, permissions and ids after the version.
    let entries = [(1u16, 6u16, !0u32), (2, 4, 1234), (4, 0, !0), (16, 4, !0), (32, 0, !0)];
    let mut list = 2u32.to_le_bytes().to_vec();
    for (tag, permissions, id) in entries {
        list.extend(
            [&tag.to_le_bytes()[..], &permissions.to_le_bytes(), &id.to_le_bytes()].concat(),
        );
    }
    xattr::set(&shared, ACL, &list).unwrap();
    save(&shared, 2)?;
    assert_eq!(xattr::get(&shared, ACL).unwrap().as_ref(), Some(&list));

    xattr::set(&folder, "system.posix_acl_default", &list).unwrap();
    save(&private, 2)?;
    assert_eq!(xattr::get(&private, ACL).unwrap(), None);
    assert_eq!([shared, private].map(|path| path.metadata().unwrap().mode() & 0o777), [0o640; 2]);
    Ok(())
}

#[test]
#[ignore = "needs root, to have files of several users"]
fn as_root_the_owner_and_the_group_stay_or_the_save_is_refused() {
    in_child("saving::as_root_the_owner_and_the_group_stay_or_the_save_is_refused", &[], || {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("x");
        save(&path, 1).unwrap();
        chown(&path, Some(1234), Some(5678)).unwrap();
        set_mode(&path, 0o666);
        set_mode(&folder, 0o777);
        save(&path, 2).unwrap();
        let owners = || path.metadata().map(|it| (it.uid(), it.gid())).unwrap();
        assert_eq!(owners(), (1234, 5678));

        // SAFETY: it takes only a number, and this process runs no other test.
        assert_eq!(unsafe { libc::seteuid(4321) }, 0);
        refused(save(&path, 3), Io, &["user 1234", "group 5678", "remove it first"]);
        assert_eq!((saved(&path), owners(), names(&folder).len()), (2, (1234, 5678), 1));
    });
}

#[test]
fn a_save_clears_what_killed_ones_left_in_its_folder() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let [_dead, live, _other] =
        [".warpglass-dead00.partial", ".warpglass-live00.partial", "a.partial"]
            .map(|name| File::create(folder.path().join(name)).unwrap());
    live.lock().unwrap();
    save(folder.path().join("x"), 1)?;
    assert_eq!(names(&folder), [".warpglass-live00.partial", "a.partial", "x"]);
    Ok(())
}

#[test]
fn saves_at_the_same_time_all_succeed_and_leave_one_whole_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = &folder.path().join("x");
    std::thread::scope(|scope| {
        for value in 0..4 {
            scope.spawn(move || {
                for _ in 0..20 {
                    save(path, value).unwrap();
                    assert!(saved(path) < 4);
                }
            });
        }
    });
    assert_eq!(names(&folder), ["x"]);
}
