fn main() -> std::process::ExitCode {
    codeman::cli::main()
}
