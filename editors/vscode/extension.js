// Starts `tilec lsp` for .tile files, and starts it again when its settings change.
const vscode = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

let client;

function start(fileEvents) {
  const settings = vscode.workspace.getConfiguration("tilec");
  const server = { command: settings.get("path"), args: ["lsp", ...settings.get("flags")] };
  const documentSelector = ["file", "untitled"].map((scheme) => ({ scheme, language: "tile" }));
  client = new LanguageClient("tilec", "tilec", server, { documentSelector, synchronize: { fileEvents } });
  // The client itself tells the user why, and a change of the settings can still mend it.
  return client.start().catch(() => {});
}

async function stop() {
  if (client?.isRunning()) await client.stop();
}

exports.activate = (context) => {
  const fileEvents = vscode.workspace.createFileSystemWatcher("**/*.tile");
  let started = start(fileEvents);
  const listener = vscode.workspace.onDidChangeConfiguration((change) => {
    if (change.affectsConfiguration("tilec")) started = started.then(stop).then(() => start(fileEvents));
  });
  context.subscriptions.push(fileEvents, listener);
};

exports.deactivate = stop;
