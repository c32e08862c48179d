// Adds a codeman endpoint to Pi or OMP for one launch. Their own ways to add one move or change the user's settings.

interface Host {
  registerProvider(name: string, provider: Record<string, unknown>): void;
  on(event: string, handler: (event: unknown, context: { modelRegistry: Registry }) => void): void;
}

interface Model {
  provider: string;
}

interface Registry {
  getAvailable(...filters: unknown[]): Model[];
}

interface Secrets {
  key: string;
  headers: Record<string, string>;
}

interface Compaction {
  reserveTokens: number;
  keepRecentTokens: number;
}

const env: Record<string, string | undefined> = process.env;
const isPi: boolean = env.CODEMAN_ENDPOINT_CLI === "pi";

/** Takes the secrets out of the environment that commands inherit. They are kept for when `/reload` runs this again. */
function takeSecrets(): Secrets {
  const kept = globalThis as { codemanSecrets?: Secrets };
  kept.codemanSecrets ??= {
    key: env.CODEMAN_ENDPOINT_KEY ?? "",
    headers: JSON.parse(`{${env.CODEMAN_ENDPOINT_HEADERS ?? ""}}`),
  };
  // OMP's shell starts from the environment that the process was given, so deleting them would not be enough.
  env.CODEMAN_ENDPOINT_KEY = "";
  env.CODEMAN_ENDPOINT_HEADERS = "";
  return kept.codemanSecrets;
}

/** Both CLIs run a value that starts with `!` as a command, and Pi also expands `$NAME`. */
function literal(value: string): string {
  return isPi ? value.replace(/[$!]/g, "$$$&") : value.replace(/^!/, " !");
}

/** Pi's defaults keep more of a conversation than a small window holds, and it has no flag or variable for them. */
async function fitCompaction(contextWindow: number, compactAt: number): Promise<void> {
  const name: string = "@earendil-works/pi-coding-agent";
  const settings = (await import(name)).SettingsManager.prototype;
  const usual = settings.getCompactionSettings;
  settings.getCompactionSettings = function (...model: unknown[]): Compaction {
    const chosen: Compaction = usual.apply(this, model);
    const keepRecentTokens: number = Math.min(chosen.keepRecentTokens, Math.floor(compactAt / 3));
    return { ...chosen, reserveTokens: contextWindow - compactAt, keepRecentTokens };
  };
}

/** An OMP subagent's own file can name any model that is available, whatever the settings allow. */
function hideOtherProviders(registry: Registry): void {
  const available: Registry["getAvailable"] = registry.getAvailable.bind(registry);
  registry.getAvailable = (...filters: unknown[]): Model[] =>
    available(...filters).filter((model: Model): boolean => model.provider === "codeman");
}

export default async function register(host: Host): Promise<void> {
  const { key, headers }: Secrets = takeSecrets();
  const model: string | undefined = env.CODEMAN_ENDPOINT_MODEL;
  const contextWindow: number = Number(env.CODEMAN_ENDPOINT_CONTEXT ?? env.PI_CONTEXT_WINDOW ?? 128000);
  host.registerProvider("codeman", {
    baseUrl: env.CODEMAN_ENDPOINT_URL,
    apiKey: literal(key),
    headers: Object.fromEntries(Object.entries(headers).map(([name, value]: [string, string]) => [name, literal(value)])),
    api: "openai-completions",
    models: [
      {
        id: model,
        name: model,
        reasoning: false,
        input: ["text"],
        cost: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 },
        contextWindow,
        maxTokens: Number(env.CODEMAN_ENDPOINT_OUTPUT ?? 16384),
      },
    ],
  });
  if (!isPi) {
    host.on("session_start", (_event: unknown, { modelRegistry }): void => hideOtherProviders(modelRegistry));
  }
  if (isPi && env.CODEMAN_ENDPOINT_COMPACT_AT && contextWindow < 65536) {
    // A release that has moved these still runs on the endpoint, and only compacts more often.
    await fitCompaction(contextWindow, Number(env.CODEMAN_ENDPOINT_COMPACT_AT)).catch((): void => {});
  }
}
