// Keeps a codeman endpoint's secrets from the commands that OpenCode runs. They have to stay in its own environment,
// because it reads its config again whenever it reloads a project.

interface Shell {
  env: Record<string, string | undefined>;
}

/** The last two only bound the package install that OpenCode waits for before it loads any plugin. */
const WITHHELD: string[] = [
  "CODEMAN_ENDPOINT_KEY",
  "CODEMAN_ENDPOINT_HEADERS",
  "npm_config_fetch_retries",
  "npm_config_fetch_timeout",
];

export default async function plugin(): Promise<Record<string, unknown>> {
  return {
    "shell.env": async (_call: unknown, shell: Shell): Promise<void> => {
      for (const name of WITHHELD) {
        shell.env[name] = undefined;
      }
    },
  };
}
