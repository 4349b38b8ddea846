// Runs inside a lab's network. Takes a listening socket from outside, and joins its connections to HOST PORT.
const { connect } = require('node:net');

const [host, port] = process.argv.slice(2);

process.once('message', (_, server) => {
  server.on('connection', (client) => {
    const upstream = connect({ host, port, noDelay: true });
    client.setNoDelay().pipe(upstream).pipe(client);
    client.on('error', () => upstream.destroy());
    upstream.on('error', () => client.destroy());
  });
  process.send('listening');
});
