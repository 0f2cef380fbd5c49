//! Sockets, pipes and jobs on Windows.
#![expect(unsafe_code, reason = "calls into Windows")]

use std::io;
use std::os::windows::io::{AsRawHandle, AsRawSocket, FromRawHandle, OwnedHandle};
use std::ptr;

use windows_sys::Win32::Networking::WinSock::{
    SIO_TCP_INITIAL_RTO, SO_EXCLUSIVEADDRUSE, SOL_SOCKET, TCP_INITIAL_RTO_DEFAULT_RTT,
    TCP_INITIAL_RTO_NO_SYN_RETRANSMISSIONS, TCP_INITIAL_RTO_PARAMETERS, WSAIoctl, setsockopt,
};
use windows_sys::Win32::Storage::FileSystem::{FILE_TYPE_PIPE, GetFileType};
use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT, JOB_OBJECT_LIMIT_BREAKAWAY_OK,
    JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE, JOBOBJECT_BASIC_ACCOUNTING_INFORMATION,
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION, JobObjectBasicAccountingInformation,
    JobObjectExtendedLimitInformation, QueryInformationJobObject, SetInformationJobObject,
    TerminateJobObject,
};

pub(super) fn check(succeeded: bool) -> io::Result<()> {
    succeeded.then_some(()).ok_or_else(io::Error::last_os_error)
}

/// Stops other sockets from binding over this one. Call it before `bind`.
pub fn set_exclusive_address_use(socket: &socket2::Socket) -> io::Result<()> {
    let on = 1_i32.to_ne_bytes();
    let socket = socket.as_raw_socket() as usize;
    // SAFETY: the socket is open, and `on` is as long as the length given.
    check(unsafe { setsockopt(socket, SOL_SOCKET, SO_EXCLUSIVEADDRUSE, on.as_ptr(), 4) } == 0)
}

/// Makes a connect to a closed port fail at once, where Windows would try on for 2 s. A lost SYN is
/// not sent again either, so this is for loopback.
pub fn disable_syn_retries(socket: &impl AsRawSocket) -> io::Result<()> {
    let parameters = TCP_INITIAL_RTO_PARAMETERS {
        Rtt: TCP_INITIAL_RTO_DEFAULT_RTT as u16,
        MaxSynRetransmissions: TCP_INITIAL_RTO_NO_SYN_RETRANSMISSIONS as u8,
    };
    // SAFETY: the socket is open, pointer and size describe the input, and there is no output.
    let code = unsafe {
        WSAIoctl(
            socket.as_raw_socket() as usize,
            SIO_TCP_INITIAL_RTO,
            (&raw const parameters).cast(),
            size_of_val(&parameters) as u32,
            ptr::null_mut(),
            0,
            &mut 0,
            ptr::null_mut(),
            None,
        )
    };
    check(code == 0)
}

/// Whether another program holds the other end of standard input.
pub fn stdin_is_pipe() -> bool {
    // SAFETY: the call takes any handle, a null one too, and touches no memory of ours.
    unsafe { GetFileType(io::stdin().as_raw_handle()) == FILE_TYPE_PIPE }
}

/// A job object: a group of processes and their descendants.
pub struct Job(OwnedHandle);

impl Job {
    pub fn killing_on_close() -> io::Result<Self> {
        Self::new(JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE)
    }

    /// Makes a job that kills on close, and allows `CREATE_BREAKAWAY_FROM_JOB`. In our other jobs,
    /// starting a process with that flag fails.
    pub fn allowing_breakaway() -> io::Result<Self> {
        Self::new(JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | JOB_OBJECT_LIMIT_BREAKAWAY_OK)
    }

    /// Lets the processes of a job from `allowing_breakaway` outlast it.
    pub fn stop_killing_on_close(&self) -> io::Result<()> {
        self.set_limits(JOB_OBJECT_LIMIT_BREAKAWAY_OK)
    }

    fn new(flags: JOB_OBJECT_LIMIT) -> io::Result<Self> {
        // SAFETY: null asks for an unnamed job that children do not inherit.
        let handle = unsafe { CreateJobObjectW(ptr::null(), ptr::null()) };
        check(!handle.is_null())?;
        // SAFETY: the handle is new, and nothing else owns it.
        let job = Self(unsafe { OwnedHandle::from_raw_handle(handle) });
        job.set_limits(flags)?;
        Ok(job)
    }

    fn set_limits(&self, flags: JOB_OBJECT_LIMIT) -> io::Result<()> {
        let handle = self.0.as_raw_handle();
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        limits.BasicLimitInformation.LimitFlags = flags;
        let class = JobObjectExtendedLimitInformation;
        let size = size_of_val(&limits) as u32;
        let limits = (&raw const limits).cast();
        // SAFETY: the job is open, and pointer and size describe the structure of this class.
        check(unsafe { SetInformationJobObject(handle, class, limits, size) } != 0)
    }

    pub fn assign(&self, child: &tokio::process::Child) -> io::Result<()> {
        let process = child.raw_handle().ok_or(io::ErrorKind::NotFound)?;
        // SAFETY: both handles stay open while their owners are borrowed.
        check(unsafe { AssignProcessToJobObject(self.0.as_raw_handle(), process) } != 0)
    }

    pub fn terminate(&self) -> io::Result<()> {
        // SAFETY: the job is open.
        check(unsafe { TerminateJobObject(self.0.as_raw_handle(), 1) } != 0)
    }

    pub fn active_processes(&self) -> io::Result<u32> {
        let mut counts = JOBOBJECT_BASIC_ACCOUNTING_INFORMATION::default();
        let class = JobObjectBasicAccountingInformation;
        let size = size_of_val(&counts) as u32;
        let job = self.0.as_raw_handle();
        let out = (&raw mut counts).cast();
        // SAFETY: the job is open, and pointer and size describe the structure of this class.
        check(unsafe { QueryInformationJobObject(job, class, out, size, ptr::null_mut()) } != 0)?;
        Ok(counts.ActiveProcesses)
    }
}
