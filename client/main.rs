fn main() -> std::process::ExitCode {
    vpod::client::main()
}
