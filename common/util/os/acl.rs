//! Private files on Windows, where a new file would inherit the rights of its folder.
#![expect(unsafe_code, reason = "calls into Windows")]

use std::ffi::{OsStr, c_void};
use std::fs::File;
use std::os::windows::ffi::OsStrExt;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::path::Path;
use std::{io, ptr};

use windows_sys::Win32::Foundation::{
    GENERIC_READ, GENERIC_WRITE, INVALID_HANDLE_VALUE, LocalFree, MAX_PATH,
};
use windows_sys::Win32::Security::Authorization::{
    ConvertSidToStringSidA, ConvertStringSecurityDescriptorToSecurityDescriptorW, SDDL_REVISION_1,
};
use windows_sys::Win32::Security::{
    GetTokenInformation, SECURITY_ATTRIBUTES, SECURITY_MAX_SID_SIZE, TOKEN_QUERY, TOKEN_USER,
    TokenUser,
};
use windows_sys::Win32::Storage::FileSystem::{
    CREATE_NEW, CreateFileW, FILE_ATTRIBUTE_NORMAL, FILE_SHARE_DELETE, FILE_SHARE_READ,
    FILE_SHARE_WRITE,
};
use windows_sys::Win32::System::Threading::{GetCurrentProcess, OpenProcessToken};

use super::win32::check;

/// The SID that stands for a file's owner. It is needed because a file server may know this user by
/// another id.
const OWNER: &str = "S-1-3-4";

/// The rights are set as the file is created, so nobody can have opened it before.
pub fn create_private(path: &Path) -> io::Result<File> {
    let rights = format!("D:P(A;;FA;;;{})(A;;FA;;;{OWNER})", user_id()?);
    let descriptor = parse_descriptor(&rights)?;
    let attributes = SECURITY_ATTRIBUTES {
        nLength: size_of::<SECURITY_ATTRIBUTES>() as u32,
        lpSecurityDescriptor: descriptor.0,
        bInheritHandle: 0,
    };
    let name = match (path.parent(), path.file_name()) {
        // A long path needs the `\\?\` form.
        (Some(folder), Some(name)) if path.as_os_str().len() >= MAX_PATH as usize => {
            wide(folder.canonicalize()?.join(name))
        }
        _ => wide(path),
    };
    // SAFETY: `name` ends in a zero, and it, `attributes` and `descriptor` outlive the call.
    let handle = unsafe {
        CreateFileW(
            name.as_ptr(),
            GENERIC_READ | GENERIC_WRITE,
            FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE,
            &attributes,
            CREATE_NEW,
            FILE_ATTRIBUTE_NORMAL,
            ptr::null_mut(),
        )
    };
    check(handle != INVALID_HANDLE_VALUE)?;
    // SAFETY: the handle is new, and nothing else owns it.
    Ok(unsafe { File::from_raw_handle(handle) })
}

fn parse_descriptor(text: &str) -> io::Result<LocalMemory> {
    let text = wide(text);
    let mut descriptor = ptr::null_mut();
    // SAFETY: `text` ends in a zero, and the size may be left out.
    let parsed = unsafe {
        ConvertStringSecurityDescriptorToSecurityDescriptorW(
            text.as_ptr(),
            SDDL_REVISION_1,
            &mut descriptor,
            ptr::null_mut(),
        )
    };
    check(parsed != 0).map(|()| LocalMemory(descriptor))
}

/// The SID of this program's user. What an elevated program creates is owned by a group instead.
fn user_id() -> io::Result<String> {
    let mut token = ptr::null_mut();
    // SAFETY: the handle of the current process is always valid.
    check(unsafe { OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &mut token) } != 0)?;
    // SAFETY: the handle is new, and nothing else owns it.
    let token = unsafe { OwnedHandle::from_raw_handle(token) };

    #[repr(C)]
    struct UserWithSid(TOKEN_USER, [u8; SECURITY_MAX_SID_SIZE as usize]);
    let mut user = UserWithSid(TOKEN_USER::default(), [0; _]);
    let out = (&raw mut user).cast();
    let mut size = size_of::<UserWithSid>() as u32;
    let token = token.as_raw_handle();
    // SAFETY: the token is open, and `out` is aligned and as long as `size` says.
    check(unsafe { GetTokenInformation(token, TokenUser, out, size, &mut size) } != 0)?;

    let mut text = ptr::null_mut();
    // SAFETY: the SID lies in `user`, which has not moved.
    check(unsafe { ConvertSidToStringSidA(user.0.User.Sid, &mut text) } != 0)?;
    let text = LocalMemory(text.cast());
    // SAFETY: the call gave a text that ends in a zero.
    let id = unsafe { std::ffi::CStr::from_ptr(text.0.cast()) };
    Ok(id.to_string_lossy().into_owned())
}

fn wide(text: impl AsRef<OsStr>) -> Vec<u16> {
    text.as_ref().encode_wide().chain([0]).collect()
}

/// Memory that Windows allocated for a result.
struct LocalMemory(*mut c_void);

impl Drop for LocalMemory {
    fn drop(&mut self) {
        // SAFETY: the call that made it asks for `LocalFree`, and nothing else owns it.
        unsafe { LocalFree(self.0) };
    }
}
