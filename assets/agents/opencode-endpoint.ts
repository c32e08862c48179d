// Keeps OpenCode's subagents on a codeman endpoint, and the endpoint's secrets from the commands that it runs.

interface Config {
  agent?: Record<string, { model?: string }>;
  command?: Record<string, { model?: string }>;
}

interface Shell {
  env: Record<string, string | undefined>;
}

/**
 * The secrets have to stay in OpenCode's own environment, because it reads its config again whenever it reloads a
 * project. The last two only bound the package install that it waits for before it loads any plugin.
 */
const WITHHELD: string[] = [
  "CODEMAN_ENDPOINT_KEY",
  "CODEMAN_ENDPOINT_HEADERS",
  "npm_config_fetch_retries",
  "npm_config_fetch_timeout",
];

export default async function plugin(): Promise<Record<string, unknown>> {
  return {
    // No other provider is enabled, so whatever names one would fail. Without a model, it takes the session's.
    config: async (config: Config): Promise<void> => {
      for (const entry of [...Object.values(config.agent ?? {}), ...Object.values(config.command ?? {})]) {
        if (!entry.model?.startsWith("codeman/")) {
          delete entry.model;
        }
      }
    },
    "shell.env": async (_call: unknown, shell: Shell): Promise<void> => {
      for (const name of WITHHELD) {
        shell.env[name] = undefined;
      }
    },
  };
}
