fn main() -> std::process::ExitCode {
    vpod::server::main()
}
