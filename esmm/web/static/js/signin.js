// Asks for the token, above whatever the user was doing.

import { byId } from "./dom.js";

const dialog = byId("sign-in");
const token = byId("token");
let asking = null;

/** Resolves once `signIn` has accepted a token. All who ask meanwhile share the one form. */
export function askForToken(signIn) {
  asking ??= new Promise((resolve) => {
    token.form.onsubmit = async (event) => {
      event.preventDefault();
      try {
        await signIn(encodable(token.value.trim()));
      } catch (error) {
        byId("sign-in-problem").textContent = error.status === 401 ? "That is not the token. Try again." : error.message;
        return token.select();
      }
      asking = null;
      dialog.close();
      resolve();
    };
    token.value = byId("sign-in-problem").textContent = "";
    dialog.showModal();
  });
  return asking;
}

/** No token has other characters, and a header that had them would fail as if the server were away. */
const encodable = (text) => text.replace(/[^ -~]/g, "?");

dialog.onclose = () => asking && !dialog.open && dialog.showModal();
