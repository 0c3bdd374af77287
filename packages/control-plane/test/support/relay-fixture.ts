import { ControlPlane, type Relay } from '../../src/index.js';
import { Api } from './api.js';

interface RelayFixture {
  plane: ControlPlane;
  direct: Api;
  relay: Relay;
  relayed: Api;
}

/** One server for the enclosing suite, and a new relay for each test. */
export function useRelay(): RelayFixture {
  const fixture = {} as RelayFixture;
  const connect = (url: string) => new Api(url, { ca: fixture.plane.ca, token: fixture.plane.token });
  before(async () => {
    fixture.plane = await ControlPlane.start();
    fixture.direct = connect(fixture.plane.url);
  });
  beforeEach(async () => {
    fixture.relay = await fixture.plane.startRelay();
    fixture.relayed = connect(fixture.relay.url);
  });
  afterEach(() => fixture.relay.close());
  after(() => fixture.plane.stop());
  return fixture;
}
