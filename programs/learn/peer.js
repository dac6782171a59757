// Node's https module with default settings. The arguments are those of peer.py.
const https = require("https");
const [role, port, ...names] = process.argv.slice(2);
const [ca, chain, key, secondChain, secondKey] = names.map((name) => require("fs").readFileSync(name));
const own = names[1] === names[3] ? { cert: chain, key } : { cert: [chain, secondChain], key: [key, secondKey] };

if (role === "client") {
  https.get({ host: "localhost", family: 4, port, ca, ...own }, (response) => response.resume()).on("error", (error) => {
    console.error(`Error: ${error.message}`);
    process.exit(1);
  });
} else {
  const server = https.createServer({ ca, requestCert: true, ...own }, (_, response) => response.end());
  server.on("tlsClientError", (error) => console.error(`Error: ${error.message}`)).listen(port, "127.0.0.1");
}
