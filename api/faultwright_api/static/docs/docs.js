// Starts Swagger UI on this service's OpenAPI document, with the console's sign-in.

import { accessibility } from "./accessibility.js";

const SIGN_IN = "faultwright-sign-in";
const SCHEME = "HTTPBearer";
const place = document.getElementById("viewer");

function followColorScheme() {
  const dark = matchMedia("(prefers-color-scheme: dark)");
  const apply = () => document.documentElement.classList.toggle("dark-mode", dark.matches);
  dark.addEventListener("change", apply);
  apply();
}

function followSignIn(viewer) {
  const apply = () => {
    const token = localStorage.getItem(SIGN_IN);
    if (token) viewer.preauthorizeApiKey(SCHEME, token);
    else if (viewer.authSelectors.authorized().has(SCHEME)) viewer.authActions.logout([SCHEME]);
  };
  // The key is null when the whole storage is cleared.
  addEventListener("storage", ({ key }) => (key === SIGN_IN || key === null) && apply());
  apply();
}

async function readDocument() {
  const reply = await fetch("openapi.json");
  if (!reply.ok) throw new Error(`the service answered ${reply.status}`);
  const spec = await reply.json();
  // Only the browser knows the path under which a proxy serves us.
  spec.servers = [{ url: new URL(".", location).href.slice(0, -1) }];
  Object.values(spec.paths).flatMap(Object.values).forEach(adapt);
  return spec;
}

function adapt({ parameters = [], requestBody, responses }) {
  // The viewer would fill each field of a form with "string", which is refused.
  for (const field of Object.values(requestBody?.content["multipart/form-data"]?.schema.properties ?? {})) {
    field.examples = [field.type === "array" ? [] : ""];
  }
  // The viewer would call an optional parameter `string | (string | null)`.
  for (const parameter of parameters) {
    const { anyOf, ...rest } = parameter.schema;
    if (anyOf?.length === 2 && anyOf[1].type === "null") parameter.schema = { ...anyOf[0], ...rest };
  }
  // The description says once what an error holds. The viewer would repeat it for each status.
  for (const response of Object.values(responses)) {
    if (response.content?.["application/problem+json"]) delete response.content;
  }
}

// Without the box "Send empty value", a field that is left empty is not sent.
const noEmptyFields = () => ({ components: { ParameterIncludeEmpty: () => null } });

// The `curl` command is there to be copied and shared, so it must not hold the reader's token.
function curlWithoutToken({ React }) {
  const hide = (value) => value && "Bearer TOKEN";
  const curl = (Curl) => (props) => {
    const path = ["headers", "Authorization"];
    return React.createElement(Curl, { ...props, request: props.request.updateIn(path, hide) });
  };
  return { wrapComponents: { curl } };
}

function show(spec) {
  const viewer = SwaggerUIBundle({
    spec,
    domNode: place,
    plugins: [accessibility, noEmptyFields, curlWithoutToken],
    deepLinking: true,
    defaultModelsExpandDepth: -1,
    syntaxHighlight: { activated: false },
    queryConfigEnabled: false,
    persistAuthorization: false,
    validatorUrl: null,
    onComplete: () => followSignIn(viewer),
  });
}

followColorScheme();
readDocument().then(show, (error) => {
  place.role = "alert";
  place.textContent = `The OpenAPI document could not be read: ${error.message}. Reload to try again.`;
});
