// A real OpenID provider. Its own pages load fonts from elsewhere, so it gets bare ones.
import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import Provider from "oidc-provider";

// A first token is soon due, for the console and for a command. A renewed one outlasts the tests.
const FIRST_TOKEN_SECONDS = 40;
const HOUR_SECONDS = 3600;

const page = (body) => `<!doctype html><title>Provider</title>${body}`;
const LOGIN_PAGE = page(`<form method="post"><label>Account <input name="account"></label>
  <button>Log in</button> <button name="refuse">Refuse</button></form>`);

function configuration(redirectUri, groupsOf) {
  const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
  const confirm = (context, form) => {
    context.body = page(`${form}<button form="op.deviceConfirmForm">Confirm</button>`);
  };
  return {
    clients: [
      {
        client_id: "recon",
        token_endpoint_auth_method: "none",
        redirect_uris: [redirectUri],
        grant_types: [
          "authorization_code",
          "refresh_token",
          "urn:ietf:params:oauth:grant-type:device_code",
        ],
      },
    ],
    jwks: { keys: [privateKey.export({ format: "jwk" })] },
    cookies: { keys: ["for tests only"] },
    claims: { email: ["email", "email_verified"], profile: ["groups"] },
    conformIdTokenClaims: false,
    findAccount: (_, sub) => ({
      accountId: sub,
      claims: () => ({
        sub,
        email: `${sub}@example.com`,
        email_verified: true,
        groups: groupsOf[sub] ?? [],
      }),
    }),
    issueRefreshToken: () => true,
    renderError: (context, { error }) => void (context.body = page(error)),
    features: {
      devInteractions: { enabled: false },
      deviceFlow: {
        enabled: true,
        userCodeInputSource: (context, form) => void (context.body = page(form)),
        userCodeConfirmSource: confirm,
        successSource: (context) => void (context.body = page("The device is signed in.")),
      },
    },
    ttl: {
      ...Object.fromEntries(
        ["AccessToken", "DeviceCode", "Grant", "Interaction", "RefreshToken", "Session"].map(
          (kind) => [kind, HOUR_SECONDS],
        ),
      ),
      IdToken: ({ oidc }) =>
        oidc.params.grant_type === "refresh_token" ? HOUR_SECONDS : FIRST_TOKEN_SECONDS,
    },
  };
}

// Any account may log in, and consents to all.
async function interact(provider, request, response) {
  if (request.method === "GET")
    return response.writeHead(200, { "Content-Type": "text/html" }).end(LOGIN_PAGE);
  const form = new URLSearchParams(await text(request));
  const finish = (result) => provider.interactionFinished(request, response, result);
  if (form.has("refuse"))
    return finish({ error: "access_denied", error_description: "the person refused" });
  const accountId = form.get("account");
  const grant = new provider.Grant({ accountId, clientId: "recon" });
  grant.addOIDCScope("openid email profile offline_access");
  return finish({ login: { accountId }, consent: { grantId: await grant.save() } });
}

// A node must know the issuer before it starts, and the provider the node's address: so `admit`
// comes afterwards. The name localhost makes it another site than the node's.
export async function startProvider(groupsOf) {
  const server = createServer();
  await once(server.listen(0, "127.0.0.1"), "listening");
  const issuer = `http://localhost:${server.address().port}`;
  return {
    issuer,
    admit(redirectUri) {
      const provider = new Provider(issuer, configuration(redirectUri, groupsOf));
      const serve = provider.callback();
      server.on("request", (request, response) =>
        request.url.startsWith("/interaction/")
          ? interact(provider, request, response)
          : serve(request, response),
      );
    },
    stop() {
      server.close();
      server.closeAllConnections();
    },
  };
}

export async function logIn(page, account) {
  await page.getByLabel("Account").fill(account);
  await page.getByRole("button", { name: "Log in" }).click();
}
